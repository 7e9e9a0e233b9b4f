// Reductions of whole arrays and along axes. None needs scratch from the caller.
#pragma once

#ifndef __CUDACC__
#include <gpukit/detail/core/needs_cuda.cuh>
#else

#include <gpukit/block.cuh>
#include <gpukit/detail/operators/functor_adaptors.cuh>
#include <gpukit/detail/operators/logsumexp.cuh>
#include <gpukit/detail/operators/sum.cuh>
#include <gpukit/detail/reduce/launch.cuh>
#include <gpukit/detail/shapes/axis_choice.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// The waiting form, under the name of the public function that was called.
template <class Policy, class Input, class Op>
auto reduce_to_host(const char* function, Input&& input, const Op& op, cudaStream_t stream) {
  const auto source = as_source(input);
  auto reduction = make_reduction<element_t<source_t<Input>>>(op);
  using result = typename decltype(reduction)::result_type;
  const checked_call call(function, reads("input", source));
  const shape s = source.shape();
  check_has_elements<decltype(reduction)>(function, s.size(), s);
  check_may_wait(function, stream, ": use reduce_into");
  call.check_memory(stream);
  if (s.size() == 0) {
    const outside_capture allowed;
    check(cudaStreamSynchronize(stream));
    return reduction.result(reduction.identity());
  }
  return wait_for_value<result>(stream, [&](posted<result>* out) {
    launch_reduce<Policy>(posting<decltype(reduction)>{reduction}, source, out, stream);
  });
}

/// The output of reduce_axis, with the reduced axes as unit axes. It may have come without them; and where no axis is
/// kept, any array of one element serves.
inline array_info results_array(const char* function, const char* name, const array_info& out, const shape& input,
                                unsigned reduced) {
  array_info results = out;
  results.shape = selected(input, ~reduced);
  shape kept;
  for (int d = 0; d < input.rank; ++d) {
    if ((reduced >> d & 1) == 0) kept.extent[kept.rank++] = input.extent[d];
  }
  const bool has_unit_axes = out.shape.rank == input.rank;
  if (kept.rank > 0 || out.shape.size() != 1)
    check_shape(function, name, out.shape, has_unit_axes ? results.shape : kept);
  for (int d = 0, next = 0; d < input.rank; ++d)
    results.stride[d] = (reduced >> d & 1) != 0 ? 0 : out.stride[has_unit_axes ? d : next++];
  return results;
}

} // namespace detail

/// Waits for the stream and returns the reduction of all elements.
template <class Policy = automatic, class Input, class Op>
auto reduce(Input&& input, const Op& op, stream_view stream = {}) {
  return detail::reduce_to_host<Policy>("reduce", input, op, stream.get());
}

/// reduce with ops::sum.
template <class Policy = automatic, class Input>
auto sum(Input&& input, stream_view stream = {}) {
  return detail::reduce_to_host<Policy>("sum", input, ops::sum{}, stream.get());
}

/// Overwrites *out, which the GPU must reach, with the reduction of all elements. Does not wait.
template <class Policy = automatic, class Input, class Pointer, class Op>
void reduce_into(Input&& input, Pointer out, const Op& op, stream_view stream = {}) {
  constexpr const char* function = "reduce_into";
  const auto source = detail::as_source(input);
  auto reduction = detail::make_reduction<detail::element_t<detail::source_t<Input>>>(op);
  detail::check_result_fits<decltype(reduction), detail::pointee<Pointer>>();
  const detail::checked_call call(function, detail::reads("input", source),
                                  detail::writes("out", detail::as_output(gpukit::view(out))));
  const detail::shape shape = source.shape();
  detail::check_has_elements<decltype(reduction)>(function, shape.size(), shape);
  call.check_memory(stream.get());
  detail::launch_reduce<Policy>(reduction, source, detail::raw_pointer(out), stream.get());
}

/// Reduces along one axis, or a list of them, into `out`, which has the input's shape with those axes left out or of
/// extent 1. Indices in results are row-major over the reduced axes. Does not wait.
template <class Policy = automatic, class Input, class Output, class Op>
void reduce_axis(Input&& input, const detail::axis_choice& axes, Output&& out, const Op& op, stream_view stream = {}) {
  constexpr const char* function = "reduce_axis";
  const auto source = detail::as_source(input);
  auto target = detail::as_output(out);
  auto reduction = detail::make_reduction<detail::element_t<detail::source_t<Input>>>(op);
  detail::check_result_fits<decltype(reduction), typename decltype(target)::element>();
  const detail::checked_call call(function, detail::reads("input", source), detail::writes("out", target));
  const detail::shape shape = source.shape();
  const unsigned mask = axes.mask(function, shape);
  const detail::array_info results = detail::results_array(function, "out", target.describe(), shape, mask);
  detail::check_has_elements<decltype(reduction)>(function, detail::selected(shape, mask).size(), shape);
  if (results.shape.size() == 0) return;
  call.check_memory(stream.get());
  using target_type = decltype(target);
  detail::axis_launcher<Policy, typename target_type::element, target_type::traits.rank, decltype(reduction),
                        detail::source_t<Input>>(reduction, source, mask, results, stream.get())
      .run();
}

GPUKIT_END_NAMESPACE

#endif
