// The rules for each reduction, written out serially on the host. is_right(op, result, elements) applies them.
#pragma once

#include "values.cuh"

#include <gpukit/minmax.cuh>
#include <gpukit/moments.cuh>

#include <cmath>
#include <numeric>

namespace test {

/// `count` elements, `step` apart.
template <class T>
struct elements {
  const T* first;
  std::int64_t count;
  std::int64_t step = 1;

  const T& operator[](std::int64_t i) const { return first[i * step]; }
};

template <class T>
elements<T> all_of(const host_array<T>& values) {
  return {values.data(), values.size()};
}

template <class T>
bool same_bits(const T& a, const T& b) {
  return std::memcmp(reinterpret_cast<const char*>(&a), reinterpret_cast<const char*>(&b), sizeof(T)) == 0;
}

template <class Result, class T>
bool is_right(gpukit::ops::sum, Result result, elements<T> in) {
  if constexpr (std::is_integral_v<T>) {
    std::uint64_t total = 0;
    for (std::int64_t i = 0; i < in.count; ++i) total += in[i];
    return static_cast<std::uint64_t>(result) == total;
  } else {
    long double total = 0;
    long double magnitudes = 0;
    for (std::int64_t i = 0; i < in.count; ++i) {
      total += exactly(in[i]);
      magnitudes += std::abs(exactly(in[i]));
    }
    return std::abs(result - total) <= magnitudes * (sizeof(T) == 8 ? 0x1p-40L : 0x1p-20L);
  }
}

/// The index of the first greatest of sign * x, or -1 if every element is skipped.
template <class T>
std::int64_t first_extreme(elements<T> in, int sign, bool skip_nan, bool zeros_differ) {
  std::int64_t best = -1;
  long double best_value = 0;
  for (std::int64_t i = 0; i < in.count; ++i) {
    const long double x = sign * exactly(in[i]);
    if (std::isnan(x) && !skip_nan) return i;
    const bool better_zero = zeros_differ && x == best_value && std::signbit(best_value) && !std::signbit(x);
    const bool is_better = best < 0 || x > best_value || better_zero;
    if (std::isnan(x) || !is_better) continue;
    best = i;
    best_value = x;
  }
  return best;
}

template <class T>
bool is_extreme(T result, elements<T> in, int sign, bool skip_nan = false) {
  const std::int64_t i = first_extreme(in, sign, skip_nan, true);
  return i < 0 || std::isnan(exactly(in[i])) ? std::isnan(exactly(result)) : same_bits(result, in[i]);
}

template <class T>
bool is_extreme(gpukit::arg_result<T> result, elements<T> in, int sign, bool skip_nan = false) {
  const std::int64_t i = first_extreme(in, sign, skip_nan, false);
  return result.index == i && (i < 0 ? std::isnan(exactly(result.value)) : same_bits(result.value, in[i]));
}

template <class Result, class T>
bool are_extremes(const gpukit::minmax_result<Result>& result, elements<T> in, bool skip_nan = false) {
  return is_extreme(result.min, in, -1, skip_nan) && is_extreme(result.max, in, 1, skip_nan);
}

template <class T>
bool is_right(gpukit::ops::minmax, gpukit::minmax_result<T> result, elements<T> in) {
  return are_extremes(result, in);
}

template <class T>
bool is_right(gpukit::ops::argmax, gpukit::arg_result<T> result, elements<T> in) {
  return is_extreme(result, in, 1);
}

template <class T>
bool is_right(gpukit::ops::moments, gpukit::moments_result result, elements<T> in) {
  long double total = 0;
  long double squares = 0;
  for (std::int64_t i = 0; i < in.count; ++i) total += exactly(in[i]);
  const long double mean = total / in.count;
  for (std::int64_t i = 0; i < in.count; ++i) squares += (exactly(in[i]) - mean) * (exactly(in[i]) - mean);
  return result.count == in.count && std::abs(result.mean - mean) <= 1e-12 * (1 + std::abs(mean)) &&
         std::abs(result.squared_deviations - squares) <= 1e-10 * squares;
}

inline auto compose_affines() { return gpukit::ops::in_order(affine{1, 0}, then{}); }

inline bool is_right(decltype(compose_affines()), affine result, elements<affine> in) {
  affine total{1, 0};
  for (std::int64_t i = 0; i < in.count; ++i) total = then{}(total, in[i]);
  return same_bits(result, total);
}

} // namespace test
