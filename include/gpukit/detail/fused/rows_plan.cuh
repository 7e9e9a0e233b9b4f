// The plan for results that are rows. A team takes each row: some lanes of a warp, several warps, or a cluster of
// blocks. Each of its warps takes one share, which it holds in shared memory between the two steps:
//
//     row     . . [ vectors of warp 0 ][ vectors of warp 1 ] . .
//             head                                           tail      Loose elements are not held, but read twice.
//
// A share that is too long to hold is cut into pieces, and all but the last of those are read twice too. Nothing here
// depends on how many rows there are, so neither do a row's bits.
#pragma once

#include <gpukit/detail/axis/problem.cuh>
#include <gpukit/detail/tuning/fused.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// The most blocks in a cluster that every GPU with clusters allows.
inline constexpr int most_cluster_blocks = 8;

/// Whether each result's elements are one run in every array, or one value of a broadcast.
template <int Arrays>
bool has_contiguous_rows(const axis_problem<Arrays>& p) {
  bool are_contiguous = p.reduced.rank <= 1;
  for (int a = 0; a < Arrays && p.reduced.rank == 1; ++a) {
    const index_t stride = p.reduced.axes[0].stride[1 + a];
    are_contiguous =
        are_contiguous && (stride == p.arrays[a].element_bytes || (stride == 0 && p.arrays[a].is_broadcast));
  }
  return are_contiguous;
}

/// What a block can spare.
struct holding_budget {
  int least_threads;
  int most_threads;    ///< if that saves a cluster
  int cluster_threads; ///< for each block of one
  int cluster_blocks;
  int bytes_each; ///< of shared memory, for each thread
};

/// Elements [begin, begin + loose + vectors * N) of a row. The first `head` are loose, and so are the last.
struct row_piece {
  int begin;
  int head;
  int vectors;
  int loose;
};

/// So that a kernel counts within a row in 32 bits.
inline constexpr index_t longest_held_row = 1 << 30;

/// It takes any problem with results up to that size, but finds vectors only in contiguous rows.
template <int N, int Arrays, int Rank>
struct fused_rows_plan {
  using problem = axis_problem<Arrays>;
  static constexpr int vector_size = N;
  static constexpr int operands = problem::operands;

  index_t results;
  axis_counter<operands, Rank> origins;
  int length;
  axis_counter<operands, Rank> elements; ///< of a result
  offsets<operands> steps{};             ///< from one element of a contiguous row to the next
  offsets<operands> vector_steps{};      ///< from one of a thread's vectors to its next
  bool has_vectors;
  head_rule head;

  // A team is 2^lane_bits lanes of each of 2^warp_bits warps of each of 2^block_bits blocks.
  int lane_bits;
  int warp_bits;
  int block_bits;
  int lanes;
  int threads;
  index_t blocks;

  int pieces_each; ///< for each warp
  int piece_length;
  int held_at[Arrays]; ///< where each input's vectors are in shared memory
  int held_bytes = 0;

  fused_rows_plan(const problem& p, const holding_budget& budget)
      : results(p.kept.size()), origins(p.kept), length(p.reduced.size()), elements(p.reduced),
        head(p.arrays[0], N, 0) {
    const auto held_of = [&](int a) {
      return a < p.needed.outputs || p.arrays[a].is_broadcast ? 0 : N * p.arrays[a].element_bytes;
    };
    int vector_bytes = 0; // of all the arrays that are held
    bool has_broadcasts = false;
    for (int a = 0; a < Arrays; ++a) {
      vector_bytes += held_of(a);
      has_broadcasts = has_broadcasts || p.arrays[a].is_broadcast;
    }
    has_vectors = p.reduced.rank == 1 && has_contiguous_rows(p) && vector_bytes <= budget.bytes_each;
    if (has_vectors) steps.advance(p.reduced.axes[0].stride, 1);

    const index_t vectors = ceil_div(length, N);
    const int counted_bytes = larger(vector_bytes, widest_access);
    const auto team_holding = [&](int bytes_each) {
      return ceil_power_of_two(ceil_div(vectors, larger(bytes_each / counted_bytes, 1)));
    };
    // Fuller threads spare a cluster, or a larger block. They also crowd the cache, which broadcasts need.
    const index_t usual = team_holding(tuning::held_bytes_each);
    const index_t fullest = team_holding(budget.bytes_each);
    const bool is_large = usual > (has_broadcasts ? budget.most_threads : budget.least_threads);
    const index_t wanted = is_large && fullest <= budget.most_threads ? smaller(usual, fullest) : usual;
    const int members = smaller<index_t>(larger<index_t>(wanted, tuning::least_held_lanes),
                                         larger(budget.cluster_threads * budget.cluster_blocks, budget.most_threads));
    threads = members > budget.most_threads ? budget.cluster_threads : larger(members, budget.least_threads);
    lanes = smaller(members, warp_size);
    lane_bits = __builtin_ctz(lanes);
    vector_steps.advance(steps.of, N * lanes);
    warp_bits = __builtin_ctz(smaller(members, threads)) - lane_bits;
    block_bits = __builtin_ctz(members) - warp_bits - lane_bits;
    blocks = ceil_div(results * members, threads);

    const index_t vectors_each = ceil_div(vectors, members);
    pieces_each = has_vectors ? ceil_div(vectors_each, larger(budget.bytes_each / counted_bytes, 1)) : 1;
    const index_t slots = ceil_div(vectors_each, pieces_each); // the vectors that a thread holds
    piece_length = slots * N << lane_bits;
    for (int a = 0; a < Arrays; ++a) {
      held_at[a] = held_bytes;
      held_bytes += has_vectors ? held_of(a) * slots * threads : 0;
    }
  }

  __host__ __device__ static constexpr bool is_index(int operand) {
    return operand == index_operand || operand == problem::reduced_index_operand;
  }

  /// For a contiguous row. A step in an array is small, which saves a long multiplication.
  [[nodiscard]] __host__ __device__ offsets<operands> along_row(offsets<operands> at, unsigned count) const {
    for (int i = 0; i < operands; ++i)
      at.of[i] += (is_index(i) ? steps.of[i] : static_cast<unsigned>(steps.of[i])) * count;
    return at;
  }

  struct share_place {
    offsets<operands> row;
    int number; ///< in the row
    bool exists;
  };

  /// Counts over all rows.
  [[nodiscard]] __host__ __device__ share_place share(index_t count) const {
    const index_t row = count >> (warp_bits + block_bits);
    return {origins(row), static_cast<int>(count) & ((1 << (warp_bits + block_bits)) - 1), row < results};
  }

  /// With a head of 3, vectors of 4 and pieces of 128, a row of 200 has the pieces [0, 131) and [131, 200).
  [[nodiscard]] __host__ __device__ row_piece piece(const share_place& share, int in_share) const {
    if (!share.exists) return {};
    const int number = share.number * pieces_each + in_share;
    const int before_vectors = has_vectors ? smaller(head(share.row.of[lead_operand]), length) : 0;
    const int first = smaller(before_vectors + number * piece_length, length);
    const int after_head = smaller(piece_length, length - first);
    const int own_head = number == 0 ? before_vectors : 0;
    const int vectors = has_vectors ? static_cast<unsigned>(after_head) / N : 0;
    return {first - own_head, own_head, vectors, own_head + after_head - vectors * N};
  }
};

} // namespace detail
GPUKIT_END_NAMESPACE
