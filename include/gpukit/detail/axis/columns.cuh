// Down columns, straight from memory. columns_plan.cuh shows how threads share them out.
#pragma once

#include <gpukit/detail/axis/thread_columns.cuh>
#include <gpukit/detail/device/finish.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Writes final states. Threads swap them first, so that neighbours write neighbouring results; each thread's lie an
/// odd number apart from the next one's, which spreads them over the banks.
template <class Out, class Reduction, class Plan, class State>
__device__ void write_columns(const Reduction& reduction, const Plan& plan, const typename Plan::panel_place& panel,
                              const State* states, char* out) {
  constexpr int n = Plan::vector_size;
  constexpr int out_operand = Plan::problem::out_operand;
  const auto [matrix, thread] = plan.matrix_threads.divide(threadIdx.x);
  if (matrix >= panel.matrices) return;
  const index_t stride = plan.column.stride[out_operand];
  out += plan.matrix_origins(panel.first_matrix + matrix).of[out_operand] + (panel.first_column + thread) * stride;
  states += (threadIdx.x - thread) * (n | 1);
#pragma unroll
  for (int j = 0; j < n; ++j, out += plan.matrix_threads.value() * stride) {
    const unsigned column = thread + j * plan.matrix_threads.value();
    if (column < panel.columns) write_result<Out>(out, reduction, states[column / n * (n | 1) + column % n]);
  }
}

/// Takes this block's bands of rows into a thread's columns. The place of the panel is found anew for each band, which
/// is cheaper than keeping registers for it.
template <class Columns, class Plan>
__device__ void fold_bands(Columns& mine, const Plan& plan, int block) {
  const int first_band = plan.panel(block).split * plan.bands_each;
  const int last_band = mine.exists() ? smaller(first_band + plan.bands_each, plan.bands) : 0;
#pragma unroll 1
  for (int band = first_band; band < last_band; ++band) {
    const auto [outer, row_band] = plan.row_bands.divide(band);
    const auto panel = plan.panel(opaque(block));
    const int matrix = plan.matrix_threads.divide(opaque<int>(threadIdx.x)).quotient;
    auto origin = plan.outer_rows(outer, plan.matrix_origins(panel.first_matrix + matrix));
    origin.advance(plan.column.stride, panel.first_column);
    const index_t first_row = index_t{row_band} * plan.band_rows;
    origin.advance(plan.row.stride, first_row);
    mine.take_band(origin, smaller<index_t>(plan.band_rows, plan.row.extent - first_row));
  }
}

/// Merges the states that each result has in shared memory, then those of the panel's splits, and writes the results.
template <class Out, class Reduction, class Plan, class State>
__device__ void finish_columns(const Reduction& reduction, const Plan& plan, const typename Plan::panel_place& panel,
                               state_table<State> own, scratch memory, char* out) {
  constexpr int out_operand = Plan::problem::out_operand;
  const split_place me{panel.number * plan.splits.value(), panel.split, plan.splits.value(), plan.panel_results()};
  const auto write = [&](int result, const State& merged) {
    const auto [matrix, column] = plan.panel_columns.divide(result);
    const index_t offset = plan.matrix_origins(panel.first_matrix + matrix).of[out_operand];
    write_result<Out>(out + offset + (panel.first_column + column) * plan.column.stride[out_operand], reduction,
                      merged);
  };
  finish_table(reduction, own, panel.matrices * panel.columns, plan.merge_bits, me, memory, write);
}

template <class Policy, class Out, class Reduction, class Source, class Plan>
GPUKIT_HIDDEN __global__ void __launch_bounds__(Policy::threads, least_blocks_on_sm<Policy, Reduction>)
    reduce_columns_kernel(const __grid_constant__ Reduction reduction, const __grid_constant__ Source source,
                          const __grid_constant__ Plan plan, scratch memory, char* out) {
  wait_for_previous_kernel();
  using state = typename Reduction::state;
  auto* const shared = after_workspace<state, Policy::threads, Reduction>();
  const int states_each = plan.phases * plan.depth.value();
  const bool needs_merge = states_each > 1 || plan.splits.value() > 1;

  for_each_block<Policy>(plan.blocks, [&](int block) {
    // Each thread folds its columns, and leaves their states in shared memory.
    auto panel = plan.panel(block);
    if (const auto [matrix, thread] = plan.matrix_threads.divide(threadIdx.x); matrix < panel.matrices) {
      thread_columns<Policy, Reduction, Source, Plan> mine(reduction, source, plan, thread * Plan::vector_size,
                                                           panel.columns * plan.depth.value());
      fold_bands(mine, plan, block);
      if (needs_merge) {
        mine.settle_into(shared + matrix * panel.columns * states_each);
      } else {
        mine.settle_side_by_side(shared + threadIdx.x * (Plan::vector_size | 1));
      }
    }
    if (needs_merge || Plan::vector_size > 1) __syncthreads();

    // The states become results, after a merge if a result has several.
    panel = plan.panel(opaque(block));
    if (!needs_merge) return write_columns<Out>(reduction, plan, panel, shared, out);
    finish_columns<Out>(reduction, plan, panel, state_table<state>{shared, states_each, 1, states_each}, memory, out);
  });
}

} // namespace detail
GPUKIT_END_NAMESPACE
