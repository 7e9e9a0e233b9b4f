// One result for each array of a concat. The pages are the path that stretches share out.
#pragma once

#include <gpukit/detail/concat/walk.cuh>
#include <gpukit/detail/core/policy.cuh>
#include <gpukit/detail/device/plan_walk.cuh>
#include <gpukit/detail/segments/stretches.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <int Unroll, class Out, class Reduction, class Source, class Walk>
GPUKIT_HIDDEN __global__ void __launch_bounds__(warp_size, least_warps_on_sm<Reduction>())
    reduce_each_kernel(const __grid_constant__ Reduction reduction, const __grid_constant__ Source source,
                       const __grid_constant__ Walk walk, index_t pages_each, scratch memory, char* out,
                       index_t out_stride) {
  wait_for_previous_kernel();
  const team_place me{static_cast<int>(threadIdx.x), warp_size, 0, 1};
  walk.for_each_part(blockIdx.x * pages_each, (blockIdx.x + 1) * pages_each, [&](const auto& part) {
    // The warp folds its part of an array.
    auto state = fold_walk<Unroll, Walk::own_index_operand>(reduction, source, part, me, my_workspace<warp_size>());
    state = fold_lanes(state, merging(reduction), warp_size);

    // It meets the stretches that have the other parts, if there are any.
    const array_start begin = walk.map.starts[part.array];
    const array_start end = walk.map.starts[part.array + 1];
    if (begin.element == end.element) state = reduction.of_nothing();
    finish_stretches(
        reduction, state, me.member == 0 ? 0 : -1, 1, blockIdx.x, {begin.page, end.page, pages_each}, memory,
        [&](int, const auto& total) { write_result<Out>(out + part.array * out_stride, reduction, total); });
  });
}

/// Precondition: the arguments are checked, and there are arrays.
template <class Policy, class Out, class Reduction, class Source>
void launch_each(const Reduction& reduction, const Source& source, const array_info& out, const known_stream& stream) {
  constexpr source_traits traits = Source::traits;
  constexpr int in_flight = Reduction::uses_indices ? tuning::indexed_bytes_in_flight : tuning::each_bytes_in_flight;
  using wanted = policy_or<Policy, policy<warp_size, traits.unroll_for(in_flight, traits.vector_size())>>;
  const auto walk = plan_concat_walk(source, arrays_of(source).data(), {warp_size, wanted::unroll});
  constexpr auto kernel =
      reduce_each_kernel<wanted::unroll, Out, Reduction, Source, cuda::std::remove_const_t<decltype(walk)>>;
  constexpr int shared_bytes = warp_size * Reduction::workspace_bytes;
  constexpr index_t scratch_each = stretch_scratch_bytes(1, sizeof(typename Reduction::state));

  const int wave = limited_grid<wanted>(inspect_kernel<kernel>(stream, warp_size, shared_bytes).wave());
  const index_t pages_each = ceil_div(walk.map.pages, smaller(wave, most_stretches(scratch_each)));
  const index_t stretches = ceil_div(walk.map.pages, pages_each);
  with_scratch(stream, stretches * scratch_each, [&](scratch memory) {
    launch<kernel>({stretches, warp_size, shared_bytes}, stream, reduction, source, walk, pages_each, memory,
                   reinterpret_cast<char*>(out.address), out.stride[0]);
  });
  keep_concat_tables(source, stream);
}

} // namespace detail
GPUKIT_END_NAMESPACE
