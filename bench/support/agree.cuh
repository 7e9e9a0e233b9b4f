// Whether two reductions of the same `count` elements agree.
#pragma once

#include <gpukit/detail/reduce/extremes.cuh>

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

} // namespace bench
