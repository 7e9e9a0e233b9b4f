// A transform straight from memory to memory, for arrays whose rows agree.
#pragma once

#include <gpukit/detail/core/policy.cuh>
#include <gpukit/detail/device/batches.cuh>
#include <gpukit/detail/device/plan_walk.cuh>
#include <gpukit/detail/device/target.cuh>
#include <gpukit/detail/runtime/launch.cuh>
#include <gpukit/detail/tuning/concat.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// For launch bounds. Only concats need one.
template <class Policy, class Target, class Source>
inline constexpr int least_direct_blocks = Target::traits.concats + Source::traits.concats > 0
                                               ? blocks_making(tuning::concat_threads_on_sm, Policy::threads)
                                               : 0;

/// The first output leads the walk, so that stores are aligned, and the source's arrays come after the outputs.
template <class Policy, class Target, class Source, class Walk>
GPUKIT_HIDDEN __global__ void __launch_bounds__(Policy::threads, (least_direct_blocks<Policy, Target, Source>))
    // NOLINTNEXTLINE(performance-unnecessary-value-param): a kernel takes no references
    direct_transform_kernel(const __grid_constant__ Target target, const __grid_constant__ Source source,
                            const __grid_constant__ Walk walk) {
  wait_for_previous_kernel();
  const team_place me{static_cast<int>(threadIdx.x), Policy::threads, blockIdx.x, gridDim.x};
  for_each_in_walk<Policy::unroll, lead_operand + Target::traits.arrays>(
      source, walk, me, [&](const auto& elements, const auto& at, int) {
        store<lead_operand>(target, at, [&](int i) { return elements[i]; });
      });
}

constexpr int direct_threads(const source_traits& traits) {
  return traits.contiguous ? tuning::direct_threads : tuning::strided_direct_threads;
}

/// A transform's threads and unroll, for vectors of N.
template <class Policy, class Source, int N, bool HasConcats = false>
using direct_policy =
    policy_or<Policy, policy<HasConcats ? tuning::concat_threads : direct_threads(Source::traits),
                             Source::traits.unroll_for(
                                 HasConcats ? tuning::concat_bytes_in_flight : tuning::direct_bytes_in_flight, N)>>;

/// Precondition: the walk was planned for zip(target, source).
template <class Policy, class Target, class Source, class Walk>
void launch_direct(const Target& target, const Source& source, const Walk& walk, const known_stream& stream) {
  using chosen = direct_policy<Policy, Source, Walk::vector_size>;
  const auto [of_vectors, of_loose] = count_batches(walk, {chosen::threads, chosen::unroll});
  launch<direct_transform_kernel<chosen, Target, Source, Walk>>(
      {limited_grid<chosen>(of_vectors + of_loose), chosen::threads}, stream, target, source, walk);
}

} // namespace detail
GPUKIT_END_NAMESPACE
