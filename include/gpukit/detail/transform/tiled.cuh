// A transform through shared memory, for arrays whose orders or alignments disagree.
#pragma once

#include <gpukit/detail/device/staging.cuh>
#include <gpukit/detail/transform/tiled_plan.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Computes a tile's outputs from its inputs, all in shared memory. `shift` moves the inputs there.
template <class Target, class Source, class Plan, class Place>
__device__ void compute_tile(const Target& target, const Source& source, const Plan& plan, const Place& tile,
                             int threads, int shared, int shift = 0) {
  constexpr int outputs = Target::traits.arrays;
  constexpr int unroll = smaller(Source::traits.strip_unroll(), tuning::staged_unroll);
  plan.template for_each_element<unroll>(
      tile, threadIdx.x, threads, shared, [&](auto size, typename Plan::place first, const auto& step) {
        for (int a = outputs; a < Plan::along_loop; ++a) first.shared[a] += shift;
        const staged_cursor<size, typename Plan::place, decltype(plan.loop_step)> at{first, step};
        const auto fetched = source.template fetch<lead_operand + outputs>(at);
        const auto elements = source.unpack(fetched);
        store<lead_operand>(target, at, [&](int i) { return elements[i]; });
      });
}

template <class Policy, class Target, class Source, class Plan>
GPUKIT_HIDDEN __global__ void __launch_bounds__(Policy::threads,
                                                blocks_making(tuning::tile_threads_on_sm, Policy::threads))
    tiled_transform_kernel(const __grid_constant__ Plan plan, const __grid_constant__ Target target,
                           const __grid_constant__ Source source) {
  wait_for_previous_kernel();
  const int shared = shared_start();
  for_each_block<Policy>(plan.grid.tiles, [&](int block) {
    const auto tile = plan.grid.place(block);

    // Each input arrives in its own order.
    copy_tile<direction::in, lead_operand + Target::traits.arrays, Source>(plan, tile, Policy::threads, shared);
    await_tile();

    compute_tile(target, source, plan, tile, Policy::threads, shared);
    __syncthreads();

    // Each output leaves in its own order.
    copy_tile<direction::out, lead_operand, Target>(plan, tile, Policy::threads, shared);
  });
}

} // namespace detail
GPUKIT_END_NAMESPACE
