// Reductions of whole arrays and along axes. Each is one launch and needs no scratch from the caller.
#pragma once

#ifndef __CUDACC__
#include <gpukit/detail/core/needs_cuda.cuh>
#else

#include <gpukit/detail/axis/launch.cuh>
#include <gpukit/detail/operators/adaptors.cuh>
#include <gpukit/detail/operators/sum.cuh>
#include <gpukit/detail/reduce/whole.cuh>

GPUKIT_BEGIN_NAMESPACE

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
  const detail::traced_call call(function);
  auto in = detail::name_input(function, "input", input);
  auto reduction = detail::make_reduction<detail::element_t<detail::source_t<Input>>>(op);
  detail::check_result_fits<decltype(reduction), detail::pointee<Pointer>>();
  const detail::array_info target = detail::as_output(gpukit::view(out)).describe();
  in.check_arrays();
  detail::check_output(function, "out", target);
  in.check_apart_from(target);
  const detail::shape shape = in.source.shape();
  detail::check_has_elements<decltype(reduction)>(function, shape.size(), shape);
  in.check_reachable(stream.get());
  detail::check_reachable(function, "out", target, stream.get());
  detail::launch_reduce<Policy>(reduction, in.source, detail::raw_pointer(out), stream.get());
}

/// Reduces along one axis, or a list of them, into `out`, which has the input's shape less those axes. Indices in
/// results are row-major over the reduced axes. Does not wait.
template <class Policy = automatic, class Input, class Output, class Op>
void reduce_axis(Input&& input, const detail::axis_choice& axes, Output&& out, const Op& op, stream_view stream = {}) {
  constexpr const char* function = "reduce_axis";
  const detail::traced_call call(function);
  auto in = detail::name_input(function, "input", input);
  auto reduction = detail::make_reduction<detail::element_t<detail::source_t<Input>>>(op);
  using result = typename decltype(detail::as_output(out))::element;
  detail::check_result_fits<decltype(reduction), result>();
  const detail::array_info target = detail::as_output(out).describe();
  in.check_arrays();
  const detail::shape shape = in.source.shape();
  const unsigned mask = axes.mask(function, shape);
  detail::check_output(function, "out", target);
  // With no axis left, an array of one element serves as well as a view of rank 0.
  const detail::shape kept = detail::selected(shape, ~mask);
  if (kept.rank > 0 || target.shape.size() != 1) detail::check_shape(function, "out", target.shape, kept);
  in.check_apart_from(target);
  detail::check_has_elements<decltype(reduction)>(function, detail::selected(shape, mask).size(), shape);
  if (kept.size() == 0) return;
  in.check_reachable(stream.get());
  detail::check_reachable(function, "out", target, stream.get());
  detail::axis_launcher<Policy, decltype(detail::as_output(out)), decltype(reduction), decltype(in.source)>{
      reduction, in.source, stream.get()}(mask, target);
}

GPUKIT_END_NAMESPACE

#endif
