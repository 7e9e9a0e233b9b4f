// Whether two reductions of the same `count` elements agree.
#pragma once

#include <gpukit/minmax.cuh>
#include <gpukit/moments.cuh>

#include <cmath>

namespace bench {

/// Sums of numbers in [-1, 1) may differ by rounding; those of integers may not.
template <class T>
bool agree(T a, T b, std::int64_t count) {
  if constexpr (std::is_integral_v<T>) {
    return a == b;
  } else {
    return std::abs(a - b) <= 1e-4 * std::sqrt(count);
  }
}

template <class T>
bool agree(gpukit::minmax_result<T> a, gpukit::minmax_result<T> b, std::int64_t) {
  return a.min == b.min && a.max == b.max;
}

template <class T>
bool agree(gpukit::arg_result<T> a, gpukit::arg_result<T> b, std::int64_t) {
  return a.value == b.value && a.index == b.index;
}

inline bool agree(gpukit::moments_result a, gpukit::moments_result b, std::int64_t) {
  return a.count == b.count && agree(a.mean, b.mean, 1) && agree(a.variance(), b.variance(), 1);
}

} // namespace bench
