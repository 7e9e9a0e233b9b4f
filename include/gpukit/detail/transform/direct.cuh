// Writes a source to an array.
#pragma once

#include <gpukit/detail/core/policy.cuh>
#include <gpukit/detail/device/batches.cuh>
#include <gpukit/detail/device/plan_walk.cuh>
#include <gpukit/detail/runtime/launch.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// The output leads the walk, so that stores are aligned, and the source's arrays come after it.
template <class Policy, class T, class Source, class Walk>
GPUKIT_HIDDEN __global__ void __launch_bounds__(Policy::threads)
    direct_transform_kernel(char* out, const __grid_constant__ Source source, const __grid_constant__ Walk walk) {
  wait_for_previous_kernel();
  const team_place me{static_cast<int>(threadIdx.x), Policy::threads, blockIdx.x, gridDim.x};
  for_each_in_walk<Policy::unroll, lead_operand + 1>(source, walk, me, [&](const auto& elements, const auto& at, int) {
    using cursor = cuda::std::remove_cvref_t<decltype(at)>;
    char* address = out + at.offset(lead_operand, sizeof(T));
    if constexpr (cursor::alignment == aligned::element) {
#pragma unroll
      for (int i = 0; i < cursor::size; ++i, address += at.step(lead_operand, sizeof(T))) {
        copy_into<T>(address, detail::convert<T>(elements[i]));
      }
    } else {
      store_vector(address, make_vector<T, cursor::size>([&](int i) { return detail::convert<T>(elements[i]); }));
    }
  });
}

/// Writes the source's elements to `out` along a walk that was planned for zip(out, source).
template <class Policy, class Out, class Source, class Walk>
void launch_direct(const Out& out, const Source& source, const Walk& walk, cudaStream_t stream) {
  using chosen =
      policy_or<Policy, policy<tuning::direct_threads,
                               Source::traits.unroll_for(tuning::direct_bytes_in_flight, Walk::vector_size)>>;
  const auto [of_vectors, of_loose] = count_batches(walk, chosen::threads, chosen::unroll);
  launch<direct_transform_kernel<chosen, element_t<Out>, Source, Walk>>(
      {limited_grid<chosen>(of_vectors + of_loose), chosen::threads}, stream, out.data, source,
      dealt_to(walk, chosen::threads, chosen::unroll));
}

template <class Policy, class Out, class Source>
void launch_direct(const Out& out, const Source& source, cudaStream_t stream) {
  launch_direct<Policy>(out, source, plan_walk(zip_source<Out, Source>{{out, source}}), stream);
}

} // namespace detail
GPUKIT_END_NAMESPACE
