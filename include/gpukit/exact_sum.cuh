// The true sum, rounded once: the same bits for any order, policy, chunking and GPU.
#pragma once

#ifndef __CUDACC__
#include <gpukit/detail/core/needs_cuda.cuh>
#else

#include <gpukit/detail/operators/exact_sum.cuh>
#include <gpukit/reduce.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace ops {

/// Gives double for double, and float for every narrower type.
struct exact_sum {
  template <class T>
  [[nodiscard]] detail::exact_sum_of<T> for_element() const {
    return {};
  }
};

} // namespace ops

/// reduce with ops::exact_sum.
template <class Policy = automatic, class Input>
auto exact_sum(Input&& input, stream_view stream = {}) {
  return detail::reduce_to_host<Policy>("exact_sum", input, ops::exact_sum{}, stream.get());
}

GPUKIT_END_NAMESPACE

#endif
