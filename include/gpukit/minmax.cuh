// Extremes. NaN beats every number, and an extreme of no elements throws. The functions wait for their stream.
#pragma once

#ifndef __CUDACC__
#include <gpukit/detail/core/needs_cuda.cuh>
#else

#include <gpukit/detail/operators/extremes.cuh>
#include <gpukit/reduce.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace ops {

struct min : detail::extremes<detail::extreme_of, false, detail::side::min> {};
struct max : detail::extremes<detail::extreme_of, false, detail::side::max> {};
struct minmax : detail::extremes<detail::extreme_of, false, detail::side::min, detail::side::max> {};
struct argmin : detail::extremes<detail::arg_extreme_of, false, detail::side::min> {};
struct argmax : detail::extremes<detail::arg_extreme_of, false, detail::side::max> {};
struct argminmax : detail::extremes<detail::arg_extreme_of, false, detail::side::min, detail::side::max> {};

} // namespace ops

/// The least element.
template <class Policy = automatic, class Input>
auto min(Input&& input, stream_view stream = {}) {
  return detail::reduce_to_host<Policy>("min", input, ops::min{}, stream.get());
}

/// The greatest element.
template <class Policy = automatic, class Input>
auto max(Input&& input, stream_view stream = {}) {
  return detail::reduce_to_host<Policy>("max", input, ops::max{}, stream.get());
}

/// Both, as .min and .max.
template <class Policy = automatic, class Input>
auto minmax(Input&& input, stream_view stream = {}) {
  return detail::reduce_to_host<Policy>("minmax", input, ops::minmax{}, stream.get());
}

/// The least element, as .value, and its first row-major .index.
template <class Policy = automatic, class Input>
auto argmin(Input&& input, stream_view stream = {}) {
  return detail::reduce_to_host<Policy>("argmin", input, ops::argmin{}, stream.get());
}

/// The greatest element, as .value, and its first row-major .index.
template <class Policy = automatic, class Input>
auto argmax(Input&& input, stream_view stream = {}) {
  return detail::reduce_to_host<Policy>("argmax", input, ops::argmax{}, stream.get());
}

/// Both, as .min and .max, each with .value and .index.
template <class Policy = automatic, class Input>
auto argminmax(Input&& input, stream_view stream = {}) {
  return detail::reduce_to_host<Policy>("argminmax", input, ops::argminmax{}, stream.get());
}

GPUKIT_END_NAMESPACE

#endif
