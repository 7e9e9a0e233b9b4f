// A walk numbers the elements of a source so that threads can share them out. Each row is cut into vectors, which move
// by wide accesses, and the loose elements at its ends, which move one at a time:
//
//     row    . . [ vector ][ vector ][ vector ] . . .
//            head ^ aligned for the leading array
//
// Every row has the same number of vectors, so finding one takes a division and no search.
#pragma once

#include <gpukit/detail/shapes/axes.cuh>
#include <gpukit/detail/tuning/walks.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

// A walk moves several operands at once: the index of the element, then the byte offset into each array.
inline constexpr int index_operand = 0;
inline constexpr int lead_operand = 1; // the array that vectors are aligned for

/// What a cursor promises about the addresses of its vector.
enum class aligned : std::uint8_t {
  element, ///< loose elements, with only their type's alignment
  lead,    ///< a vector, aligned in the leading array; the others may be read a little beyond it
  within,  ///< a vector with any steps, aligned in a leading array that allows it; nothing beyond it is read
  staged,  ///< loose elements of a tile in shared memory
  held,    ///< a vector at any address, which the cursor itself loads, since its thread holds a copy
  nowhere, ///< a vector of contiguous arrays, read by words; any may be read a little beyond it
};

/// The place of N elements in arrays that are all contiguous.
template <int N, aligned Aligned>
struct flat_cursor {
  static constexpr int size = N;
  static constexpr aligned alignment = Aligned;
  static constexpr bool is_flat = true;

  index_t position;

  [[nodiscard]] __host__ __device__ index_t offset(int, int element_bytes) const { return position * element_bytes; }
  [[nodiscard]] __host__ __device__ index_t step(int, int element_bytes) const { return element_bytes; }
};

/// Finds how many elements lie before the first vector of a row.
class head_rule {
public:
  head_rule() = default;

  head_rule(const array_info& lead, int vector_size, int margin)
      : address_(static_cast<unsigned>(lead.address)), mask_(vector_size - 1), margin_(margin),
        shift_(__builtin_ctz(access_dividing(lead.element_bytes))) {
    const unsigned odd = lead.element_bytes >> shift_;
    inverse_ = odd * odd * odd; // modulo 16, the fourth power of an odd number is 1
  }

  /// Solves address + head * element_bytes = 0, modulo the width of an access. For 3-byte elements at address 7, that
  /// is 3, since 7 + 3 * 3 = 16.
  __host__ __device__ int operator()(index_t row_offset) const {
    return margin_ + static_cast<int>((-(address_ + static_cast<unsigned>(row_offset)) >> shift_) * inverse_ & mask_);
  }

private:
  unsigned address_ = 0;
  unsigned inverse_ = 0;
  int mask_ = 0;
  int margin_ = 0;
  int shift_ = 0;
};

struct row_cut {
  head_rule head;
  index_t vectors;
  index_t loose;
};

/// Cuts rows along `row` into vectors of N. `arrays` are operands 1 to `count`, and `others` the axes between rows.
template <int N, int Operands>
row_cut cut_rows(const array_info* arrays, int count, const axis<Operands>& row, const axis_list<Operands>& others) {
  if (count == 0) return {{}, row.extent / N, row.extent % N};

  const auto rows_share_alignment = [&](int operand, int bytes) {
    bool shared = true;
    for (const auto& other : others) shared = shared && other.stride[operand] % bytes == 0;
    return shared;
  };
  constexpr int lead_index = smaller(lead_operand, Operands - 1); // this must also compile for no arrays
  const array_info& lead = arrays[0];
  const int grain = access_dividing(lead.element_bytes);
  const bool can_align = lead.address % grain == 0 && rows_share_alignment(lead_operand, grain);
  if (row.stride[lead_index] != lead.element_bytes || !can_align) return {{}, 0, row.extent};

  const head_rule head(lead, N, 0);
  const bool same_head = rows_share_alignment(lead_operand, N * grain); // more than an access if a broadcast leads
  // A shifted load reads on both sides of its vector, so one vector's worth at each end of the row stays loose.
  int margin = 0;
  for (int i = 1; i < smaller(count, Operands - 1); ++i) {
    const int bytes = arrays[i].element_bytes;
    const int width = access_dividing(N * bytes);
    const bool must_align = arrays[i].vectors == if_misaligned::avoid;
    if (row.stride[1 + i] == 0 && arrays[i].is_broadcast) continue;
    if (row.stride[1 + i] != bytes) return {{}, 0, row.extent};
    if (arrays[i].alignment >= width || arrays[i].vectors == if_misaligned::gather) continue;
    const auto is_aligned = [&](index_t in_lead, index_t in_own) {
      return (arrays[i].address + in_own + head(in_lead) * bytes) % width == 0;
    };
    bool in_step = is_aligned(0, 0); // heads are linear modulo N, so one step along each axis speaks for all rows
    for (const auto& other : others) in_step = in_step && is_aligned(other.stride[lead_index], other.stride[1 + i]);
    if (!in_step && must_align) return {{}, 0, row.extent};
    if (!in_step) margin = N;
  }
  const index_t vectors = larger<index_t>(row.extent - (same_head ? head(0) : N - 1) - 2 * margin, 0) / N;
  return {head_rule(lead, N, margin), vectors, row.extent - vectors * N};
}

/// A team's threads, and the vectors that each takes in a batch.
struct team_size {
  int members;
  int unroll;
};

struct batch_count {
  index_t of_vectors;
  index_t of_loose;
};

template <class Walk>
batch_count count_batches(const Walk& walk, team_size team) {
  return {ceil_div(walk.vectors, team.members * team.unroll), ceil_div(walk.loose, team.members * Walk::loose_unroll)};
}

/// One row of contiguous arrays.
template <int N>
struct flat_walk {
  static constexpr int vector_size = N;
  static constexpr int loose_unroll = 1; // there are only a few

  index_t vectors;
  index_t loose;
  index_t head;
  index_t start = 0; ///< the position of the first element

  /// How many of the loose elements come before the vectors.
  [[nodiscard]] __host__ __device__ index_t leading() const { return smaller(head, loose); }

  [[nodiscard]] __host__ __device__ flat_cursor<N, aligned::lead> vector(index_t i) const {
    return {start + head + i * N};
  }
  [[nodiscard]] __host__ __device__ flat_cursor<1, aligned::element> element(index_t i) const {
    return {start + (i < head ? i : i + vectors * N)};
  }
};

/// Precondition: the arrays are contiguous.
template <int N, int Arrays>
flat_walk<N> plan_flat_walk(index_t size, const array_info* arrays) {
  axis<1 + Arrays> row{size, {1}};
  for (int i = 0; i < Arrays; ++i) row.stride[1 + i] = arrays[i].element_bytes;
  const row_cut cut = cut_rows<N>(arrays, Arrays, row, {});
  index_t skipped = 0; // vectors that become loose, so that the rest start on a cache line
  if constexpr (Arrays > 0) {
    const int vector_bytes = N * arrays[0].element_bytes;
    const std::uintptr_t first = arrays[0].address + cut.head(0) * arrays[0].element_bytes;
    if (cut.vectors > tuning::vectors_for_line_alignment)
      skipped = static_cast<index_t>(-first % cache_line_bytes) / vector_bytes;
  }
  return {cut.vectors - skipped, cut.loose + skipped * N, cut.head(0) + skipped * N};
}

} // namespace detail
GPUKIT_END_NAMESPACE
