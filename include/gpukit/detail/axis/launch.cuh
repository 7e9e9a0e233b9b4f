// Picks the kernel for a reduction along axes.
#pragma once

#include <gpukit/detail/axis/rows.cuh>
#include <gpukit/detail/axis/staged.cuh>
#include <gpukit/detail/operands.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Both kernels share threads out by powers of two, and a block's shared memory limits how many it can have.
constexpr int axis_threads(int wanted, int bytes_each) {
  int threads = ceil_power_of_two(larger(wanted, warp_size));
  while (threads > warp_size && threads * bytes_each > default_shared_bytes - 2048) threads /= 2;
  return threads;
}

/// Precondition: the arguments are checked, and the output is not empty.
template <class Policy, class Out, class Reduction, class Source>
void launch_reduce_axis(const Reduction& reduction, const Source& source, unsigned mask, const array_info& out,
                        cudaStream_t stream) {
  constexpr source_traits traits = Source::traits;
  constexpr int n = traits.tile_size();
  constexpr int element_bytes = sizeof(typename Reduction::element);
  constexpr int state_bytes = sizeof(typename Reduction::state);
  constexpr int workspace_bytes = 8 * Reduction::workspace_words;
  using wanted = policy_or<Policy, policy<256, traits.unroll_for(64, n)>>;

  const auto arrays = walked_arrays(source);
  const axis_problem<traits.arrays> problem(source.shape(), arrays.data(), mask, out,
                                            {traits.uses_indices, Reduction::uses_indices, Reduction::ordered});
  const auto grid = [](index_t blocks) {
    return smaller(blocks, wanted::max_blocks > 0 ? wanted::max_blocks : max_grid_blocks);
  };
  char* const target = reinterpret_cast<char*>(out.address);

  // A stage holds at most 128 bytes for each thread; elements too large for that always take the other kernel.
  constexpr int stage_unroll = smaller(wanted::unroll, 128 / (n * element_bytes));
  if constexpr (traits.arrays > 0 && stage_unroll > 0 && state_bytes <= 512) {
    constexpr int stage_bytes = stage_unroll * n * element_bytes * 5 / 4;
    constexpr int threads = axis_threads(wanted::threads, workspace_bytes + larger(stage_bytes, state_bytes));
    using plan_type = staged_plan<n, traits.arrays, traits.rank>;
    if (plan_type::suits(problem, plan_type::capacity(threads, stage_unroll))) {
      constexpr auto kernel = reduce_staged_kernel<policy<threads, stage_unroll>, Out, Reduction, Source, plan_type>;
      constexpr int most_shared = threads * (workspace_bytes + larger(stage_bytes, state_bytes));
      const plan_type plan(problem, fold_size<typename Reduction::element>,
                           {threads, stage_unroll, inspect_kernel<kernel>(threads, most_shared).resident_blocks,
                            state_bytes, scratch_tickets});
      const int shared_bytes =
          threads * workspace_bytes + larger(plan.shared_elements() * element_bytes, threads * state_bytes);
      const index_t states = plan.splits.value() > 1 ? plan.blocks * plan.width.value() : 0;
      with_scratch(stream, states * state_bytes, [&](scratch memory) {
        launch<kernel>({grid(plan.blocks), threads, shared_bytes}, stream, reduction, source, plan, memory, target);
      });
      return;
    }
  }

  constexpr int threads = axis_threads(threads_for<Reduction>(wanted::threads), workspace_bytes);
  using plan_type = rows_plan<n, traits.arrays, traits.rank>;
  constexpr auto kernel = reduce_rows_kernel<policy<threads, wanted::unroll>, Out, Reduction, Source, plan_type>;
  const plan_type plan(problem, Reduction::ordered,
                       {threads, wanted::unroll,
                        inspect_kernel<kernel>(threads, threads * workspace_bytes).resident_blocks, state_bytes,
                        scratch_tickets});
  with_scratch(stream, plan.splits.value() > 1 ? plan.blocks * state_bytes : 0, [&](scratch memory) {
    launch<kernel>({grid(plan.blocks), threads, threads * workspace_bytes}, stream, reduction, source, plan, memory,
                   target);
  });
}

} // namespace detail
GPUKIT_END_NAMESPACE
