// Down columns, straight from memory. columns_plan.cuh shows how threads share them out.
#pragma once

#include <gpukit/detail/axis/columns_plan.cuh>
#include <gpukit/detail/device/fold.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Element j of each vector.
template <class T, int N, int Tall>
__device__ vec<T, Tall> column_of(const vec<T, N> (&rows)[Tall], int j) {
  if constexpr (sizeof(T) == 1 && N % 4 == 0 && Tall % 4 == 0) {
    // Columns share the first two permutations, so four words transpose in eight instructions.
    const auto pairs = [&](int i) {
      return __byte_perm(rows[i].words[j / 4], rows[i + 1].words[j / 4], j % 4 < 2 ? 0x5140 : 0x7362);
    };
    vec<T, Tall> column;
#pragma unroll
    for (int i = 0; i < Tall; i += 4)
      column.words[i / 4] = __byte_perm(pairs(i), pairs(i + 2), j % 2 == 0 ? 0x5410 : 0x7632);
    return column;
  } else {
    return make_vector<T, Tall>([&](int i) { return rows[i][j]; });
  }
}

/// One thread's N neighbouring columns of a tile.
template <class Policy, class Reduction, class Source, class Plan>
class thread_columns {
  static constexpr int n = Plan::vector_size;
  static constexpr int place_operand = Plan::problem::place_operand;
  using element = typename Reduction::element;
  using place = offsets<Plan::operands>;

public:
  /// `first` counts in the numbering of the matrix's phases, and the tile has `width` elements in a row.
  __device__ thread_columns(const Reduction& reduction, const Source& source, const Plan& plan, int first, int width)
      : reduction_(reduction), source_(source), plan_(plan), first_(first), width_(width) {
#pragma unroll
    for (auto& r : running_) ::new (&r.value) auto(reduction.start(my_workspace<Policy::threads>()));
  }

  [[nodiscard]] __device__ bool exists() const { return locate(0).exists; }

  /// Takes this thread's part of the `rows` rows from `at` on.
  __device__ void take_band(place at, int rows) {
    const auto [phase, in_row] = plan_.phase_pitch.divide(first_);
    at.advance(plan_.row.stride, index_t{phase} * plan_.phase_rows);
    at.advance(plan_.across.of, in_row);
    at.of[place_operand] -= plan_.across.of[place_operand] * in_row; // place_of counts within the depth
    place step{};
    step.advance(plan_.row.stride, plan_.step_rows.value());

    // Whole vectors are read where all their rows exist, and not within a vector of the array's ends.
    const int steps = steps_of(phase, rows);
    int wide_steps = n > 1 ? steps_of(smaller(locate(n - 1).phase, plan_.phases - 1), rows) : steps;
    const auto position = [&](int i) { return at.of[index_operand] + i * step.of[index_operand]; };
    while (n > 1 && wide_steps > 0 && position(wide_steps - 1) + 2 * n > plan_.size) --wide_steps;
#pragma unroll 1
    for (int i = 0; i < steps;) {
      int taken = 1;
      if (n == 1 || (i < wide_steps && position(0) >= n)) {
        taken = smaller(wide_steps - i, Policy::unroll);
        take_vectors(at, step, taken);
      } else if constexpr (n > 1) {
        take_singly(at, i, rows);
      }
      i += taken;
      at.advance(step.of, taken);
    }
  }

  /// Each result gets its states side by side, in the order of their phases.
  __device__ void settle_into(typename Reduction::state* of_matrix) const {
#pragma unroll
    for (int j = 0; j < n; ++j) {
      const spot s = locate(opaque(j)); // not worth registers all through the loop
      const int slot = (s.column * plan_.phases + s.phase) * plan_.depth.value() + s.in_depth;
      if (s.exists) ::new (of_matrix + slot) auto(reduction_.settle(running_[j].value));
    }
  }

  __device__ void settle_side_by_side(typename Reduction::state* states) const {
#pragma unroll
    for (int j = 0; j < n; ++j) ::new (states + j) auto(reduction_.settle(running_[j].value));
  }

private:
  struct spot {
    int phase;
    int column;
    int in_depth;
    bool exists;
  };

  [[nodiscard]] __device__ spot locate(int j) const {
    const auto [phase, in_row] = plan_.phase_pitch.divide(first_ + j);
    const auto [column, in_depth] = plan_.depth.divide(in_row);
    return {phase, column, in_depth, phase < plan_.phases && in_row < width_};
  }

  [[nodiscard]] __device__ int steps_of(int phase, int rows) const {
    const int from_first = larger(rows - phase * plan_.phase_rows, 0);
    if constexpr (Reduction::ordered) return smaller(from_first, plan_.phase_rows);
    return plan_.step_rows.divide(from_first + plan_.step_rows.value() - 1).quotient;
  }

  [[nodiscard]] __device__ index_t place_of(const place& at, int j) const {
    return at.of[place_operand] + ((locate(j).phase - locate(0).phase) * plan_.depth.value() + locate(j).in_depth);
  }

  [[nodiscard]] __device__ static auto cursor(const place& at) {
    if constexpr (n > 1 || Source::traits.contiguous) { // these have one layout
      return flat_cursor<n, n == 1 ? aligned::element : aligned::nowhere>{at.of[index_operand]};
    } else {
      return strided_cursor<1, aligned::element, Plan::operands>{at, {}};
    }
  }

  /// A vector from each of `count` rows. Columns that do not exist get elements from elsewhere, and are dropped later.
  __device__ void take_vectors(place at, place step, int count) {
    for (index_t& offset : step.of) offset = opaque(offset); // or each multiple would get registers of its own
    constexpr int tall = Policy::unroll;
    using fetched = decltype(source_.template fetch<lead_operand>(cursor(at)));
    uninitialized<fetched> loads[tall];
    const auto fetch = [&](int i, int steps) {
      place row = at;
      row.advance(step.of, steps);
      ::new (&loads[i].value) fetched(source_.template fetch<lead_operand>(cursor(row)));
    };
    const auto unpack = [&](int i) { return packed<element, n>(source_.unpack(loads[i].value)); };
    const index_t place_step = step.of[place_operand];

    if (count == tall) {
      vec<element, n> rows[tall];
#pragma unroll
      for (int i = 0; i < tall; ++i) fetch(i, i);
#pragma unroll
      for (int i = 0; i < tall; ++i) rows[i] = unpack(i);
#pragma unroll
      for (int j = 0; j < n; ++j) {
        const auto down = column_of(rows, j);
        running_[j].value =
            reduction_.take_tile(running_[j].value, with_indices<tall>(down, place_of(at, j), place_step));
      }
      return;
    }
#pragma unroll
    for (int i = 0; i < tall - 1; ++i) fetch(i, smaller(i, count - 1)); // a branch for each would make it wait its turn
#pragma unroll
    for (int i = 0; i < tall - 1; ++i) {
      if (i >= count) continue;
      const auto row = unpack(i);
#pragma unroll
      for (int j = 0; j < n; ++j) take(j, row[j], place_of(at, j));
      at.of[place_operand] += place_step;
    }
  }

  __device__ void take_singly(const place& at, int step, int rows) {
#pragma unroll
    for (int j = 0; j < n; ++j) {
      const spot s = locate(opaque(j));
      if (!s.exists || step >= steps_of(s.phase, rows)) continue;
      take(j, read_element(source_, flat_cursor<1, aligned::element>{at.of[index_operand] + j}), place_of(at, j));
    }
  }

  __device__ void take(int j, const element& x, index_t index) {
    running_[j].value = reduction_.take(running_[j].value, x, index);
  }

  const Reduction& reduction_;
  const Source& source_;
  const Plan& plan_;
  int first_;
  int width_;
  uninitialized<typename Reduction::running> running_[n];
};

/// Where the states of a tile's results lie.
template <class State>
struct state_table {
  const State* states;
  int result_pitch;
  int state_pitch;
  int count; ///< for each result
};

/// Calls emit(result, state) once for each result, with its states merged in order. Takes whole warps.
template <class Reduction, class State, class Emit>
__device__ void merge_table(const Reduction& reduction, state_table<State> table, int results, int lane_bits,
                            Emit emit) {
  const int lanes = 1 << lane_bits;
  const int lane = threadIdx.x & (lanes - 1);
  const int each = (table.count + lanes - 1) >> lane_bits;
#pragma unroll 1
  for (int first = 0; first < results; first += blockDim.x >> lane_bits) {
    const int result = first + (threadIdx.x >> lane_bits);
    const State mine = collect(reduction, table.states + result * table.result_pitch, table.state_pitch, lane * each,
                               result < results ? smaller((lane + 1) * each, table.count) : 0);
    const State state = fold_lanes(mine, merging(reduction), lanes);
    if (result < results && lane == 0) emit(result, state);
  }
}

/// Writes final states. Threads swap them first, so that neighbours write neighbouring results; each thread's lie an
/// odd number apart from the next one's, which spreads them over the banks.
template <class Out, class Reduction, class Plan, class State>
__device__ void write_columns(const Reduction& reduction, const Plan& plan, const typename Plan::tile_place& tile,
                              const State* states, char* out) {
  constexpr int n = Plan::vector_size;
  constexpr int out_operand = Plan::problem::out_operand;
  const auto [matrix, thread] = plan.matrix_threads.divide(threadIdx.x);
  if (matrix >= tile.matrices) return;
  const index_t stride = plan.column.stride[out_operand];
  out += plan.matrix_origins(tile.first_matrix + matrix).of[out_operand] + (tile.first_column + thread) * stride;
  states += (threadIdx.x - thread) * (n | 1);
#pragma unroll
  for (int j = 0; j < n; ++j, out += plan.matrix_threads.value() * stride) {
    const unsigned column = thread + j * plan.matrix_threads.value();
    if (column < tile.columns) write_result<Out>(out, reduction, states[column / n * (n | 1) + column % n]);
  }
}

template <class Policy, class Out, class Reduction, class Source, class Plan>
GPUKIT_HIDDEN __global__ void __launch_bounds__(Policy::threads, least_blocks_on_sm<Policy, Reduction>)
    reduce_columns_kernel(const __grid_constant__ Reduction reduction, const __grid_constant__ Source source,
                          const __grid_constant__ Plan plan, scratch memory, char* out) {
  wait_for_previous_kernel();
  using state = typename Reduction::state;
  constexpr int out_operand = Plan::problem::out_operand;
  auto* const shared = after_workspace<state, Policy::threads, Reduction>();
  const int states_each = plan.phases * plan.depth.value();
  const bool needs_merge = states_each > 1 || plan.splits.value() > 1;

  for_each_block<Policy>(plan.blocks, [&](int block) {
    auto tile = plan.tile(block);
    const auto thread = plan.matrix_threads.divide(threadIdx.x);
    if (thread.quotient < tile.matrices) {
      thread_columns<Policy, Reduction, Source, Plan> mine(
          reduction, source, plan, thread.remainder * Plan::vector_size, tile.columns * plan.depth.value());
      const int first_band = tile.split * plan.bands_each;
      const int last_band = mine.exists() ? smaller(first_band + plan.bands_each, plan.bands) : 0;
#pragma unroll 1
      for (int band = first_band; band < last_band; ++band) {
        const auto [outer, row_band] = plan.row_bands.divide(band);
        const auto again = plan.tile(opaque(block)); // not worth registers all through the bands
        auto origin =
            plan.outer_rows(outer, plan.matrix_origins(again.first_matrix +
                                                       plan.matrix_threads.divide(opaque<int>(threadIdx.x)).quotient));
        origin.advance(plan.column.stride, again.first_column);
        const index_t first_row = index_t{row_band} * plan.band_rows;
        origin.advance(plan.row.stride, first_row);
        mine.take_band(origin, smaller<index_t>(plan.band_rows, plan.row.extent - first_row));
      }
      if (needs_merge) {
        mine.settle_into(shared + thread.quotient * tile.columns * states_each);
      } else {
        mine.settle_side_by_side(shared + threadIdx.x * (Plan::vector_size | 1));
      }
    }
    if (needs_merge || Plan::vector_size > 1) __syncthreads();
    tile = plan.tile(opaque(block));
    if (!needs_merge) return write_columns<Out>(reduction, plan, tile, shared, out);

    // Blocks that share a tile finish up a tree: one last block would take too long over so many rows of states.
    const int splits = plan.splits.value();
    const int first_split = tile.number * splits;
    const int fan_in_bits = 3 + plan.merge_bits;
    const auto states_of = [&](int split) {
      return memory.data<state>() + (first_split + split) * plan.tile_results();
    };
    state_table<state> table{shared, states_each, 1, states_each};
    for (int split = tile.split, level = 0;; ++level) {
      const int span = 1 << level * fan_in_bits;
      merge_table(reduction, table, tile.matrices * tile.columns, plan.merge_bits,
                  [&](int result, const state& merged) {
                    if (span < splits) {
                      ::new (states_of(split) + result) state(merged);
                      return;
                    }
                    const auto [matrix, column] = plan.tile_columns.divide(result);
                    const index_t offset = plan.matrix_origins(tile.first_matrix + matrix).of[out_operand];
                    write_result<Out>(out + offset + (tile.first_column + column) * plan.column.stride[out_operand],
                                      reduction, merged);
                  });
      if (span >= splits) break;
      split &= -(span << fan_in_bits);
      const int siblings = smaller(1 << fan_in_bits, (splits - split + span - 1) / span);
      __syncthreads();
      if (siblings > 1 && !arrives_last(memory.tickets + first_split + split + level, siblings)) break;
      table = {states_of(split), 1, span * plan.tile_results(), siblings};
    }
  });
}

} // namespace detail
GPUKIT_END_NAMESPACE
