// Checks one result of a reduction without gpukit.
#pragma once

#include "layout.cuh"

#include <gpukit/minmax.cuh>
#include <gpukit/moments.cuh>

#include <thrust/execution_policy.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/transform_reduce.h>

namespace bench {

/// Enough to check any of the reductions by. Thrust computes it.
struct summary {
  double sum;
  double max;
  std::int64_t index;

  __host__ __device__ summary operator()(const summary& a, const summary& b) const {
    const summary& best = b.max > a.max || (b.max == a.max && b.index < a.index) ? b : a;
    return {a.sum + b.sum, best.max, best.index};
  }
};

template <class T>
struct summary_of_element {
  const T* data;
  layout where;

  __host__ __device__ summary operator()(std::int64_t i) const {
    const auto x = static_cast<double>(data[where.position(i, where.extents)]);
    return {x, x, i};
  }
};

template <class Op, class Result>
bool matches(const Result& actual, const summary& expected, std::int64_t count) {
  if constexpr (std::is_same_v<Op, gpukit::ops::argmax>) {
    return actual.index == expected.index;
  } else if constexpr (std::is_same_v<Op, gpukit::ops::moments>) {
    return actual.count == count && std::abs(actual.mean - expected.sum / count) < 1e-4;
  } else if constexpr (std::is_same_v<Op, gpukit::ops::max>) {
    return static_cast<double>(actual) == expected.max;
  } else if constexpr (std::is_same_v<Op, gpukit::ops::minmax>) {
    return static_cast<double>(actual.max) == expected.max;
  } else {
    return std::abs(static_cast<double>(actual) - expected.sum) <= 1e-4 * std::sqrt(count);
  }
}

/// `result` is on the GPU, and must be the reduction of the elements of `data` at `where`.
template <class Op, class Result, class T>
void require_reduced(const Result* result, const T* data, const layout& where) {
  const thrust::counting_iterator<std::int64_t> zero(0);
  const summary expected =
      thrust::transform_reduce(thrust::cuda::par.on(stream()), zero, zero + where.size(),
                               summary_of_element<T>{data, where}, summary{0, -HUGE_VAL, 0}, summary{});
  require(matches<Op>(download(result), expected, where.size()));
}

} // namespace bench
