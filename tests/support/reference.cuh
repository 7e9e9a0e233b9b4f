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

/// Equal bits, or both NaN.
template <class T>
bool same_value(const T& a, const T& b) {
  if constexpr (is_real<T>) {
    if (std::isnan(exactly(a))) return std::isnan(exactly(b));
  }
  return same_bits(a, b);
}

template <class T>
T host_sum(T a, T b) {
  if constexpr (std::is_integral_v<T>) {
    return static_cast<T>(static_cast<std::uint64_t>(a) + static_cast<std::uint64_t>(b));
  } else {
    return static_cast<T>(static_cast<double>(exactly(a)) + static_cast<double>(exactly(b)));
  }
}

/// Whether a float or a double is the rounding of something within `error` of `exact`.
template <class Real>
bool is_near(Real result, long double exact, long double error) {
  using limits = std::numeric_limits<Real>;
  if (!std::isfinite(exact)) return std::isnan(exact) ? std::isnan(result) : result == exact;
  if (std::isinf(result)) return (result > 0 ? exact : -exact) + error >= limits::max();
  return std::abs(result - exact) <= error + limits::denorm_min() / 2.0L;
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
    for (std::int64_t i = 0; i < in.count && !std::isnan(total); ++i) {
      total += exactly(in[i]);
      magnitudes += std::abs(exactly(in[i]));
    }
    return is_near(result, total, magnitudes * (sizeof(T) == 8 ? 0x1p-40L : 0x1p-20L));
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

template <template <class, gpukit::detail::side, bool> class Extreme, bool SkipNan, gpukit::detail::side... Sides,
          class Result, class T>
bool is_right(gpukit::detail::extremes<Extreme, SkipNan, Sides...>, const Result& result, elements<T> in) {
  if constexpr (sizeof...(Sides) == 2) {
    return are_extremes(result, in, SkipNan);
  } else {
    return (is_extreme(result, in, Sides == gpukit::detail::side::min ? -1 : 1, SkipNan) && ...);
  }
}

template <class T>
bool is_right(gpukit::ops::moments, gpukit::moments_result result, elements<T> in) {
  long double total = 0;
  long double magnitudes = 0;
  for (std::int64_t i = 0; i < in.count && !std::isnan(total); ++i) {
    total += exactly(in[i]);
    magnitudes += std::abs(exactly(in[i]));
  }
  const long double mean = total / in.count;
  if (result.count != in.count || !is_near(result.mean, mean, 1e-12L * magnitudes / in.count + 1e-321L)) return false;
  if (!std::isfinite(mean)) return std::isnan(result.variance());
  long double residue = 0; // what the rounding of `mean` leaves
  long double squares = 0;
  for (std::int64_t i = 0; i < in.count; ++i) residue += exactly(in[i]) - mean;
  for (std::int64_t i = 0; i < in.count; ++i) {
    const long double deviation = exactly(in[i]) - mean - residue / in.count;
    squares += deviation * deviation;
  }
  return is_near(result.squared_deviations, squares, 1e-10L * squares);
}

template <class Real, class T>
bool is_right(gpukit::ops::logsumexp, gpukit::logsumexp_result<Real> result, elements<T> in) {
  const long double max = exactly(in[first_extreme(in, 1, false, false)]);
  if (!std::isfinite(max))
    return is_near(result.value(), max, 0) && (max < 0 ? result.sum == 0 : std::isnan(result.sum));
  long double sum = 0;
  for (std::int64_t i = 0; i < in.count; ++i) sum += std::exp(static_cast<double>(exactly(in[i]) - max));
  const long double error = sizeof(Real) == 8 ? 1e-11L : 1e-5L;
  const long double value = max + std::log(sum);
  return result.max == max && is_near(result.sum, sum, error * sum) &&
         is_near(result.value(), value, error * (1 + std::abs(value)));
}

inline auto compose_affines() { return gpukit::ops::in_order(affine{1, 0}, then{}); }

inline bool is_right(decltype(compose_affines()), affine result, elements<affine> in) {
  affine total{1, 0};
  for (std::int64_t i = 0; i < in.count; ++i) total = then{}(total, in[i]);
  return same_bits(result, total);
}

/// A reduction of a user's own that needs a workspace: how many elements end in each two bits.
struct count_endings {
  static constexpr int workspace_words = 4;
  struct counts {
    std::uint64_t of[workspace_words];
  };

  [[nodiscard]] __host__ __device__ counts identity() const { return {}; }
  [[nodiscard]] __host__ __device__ counts result(const counts& all) const { return all; }
  [[nodiscard]] __device__ counts merge(counts a, const counts& b) const {
    for (int i = 0; i < workspace_words; ++i) a.of[i] += b.of[i];
    return a;
  }

  [[nodiscard]] __device__ gpukit::workspace start(gpukit::workspace words) const {
    for (int i = 0; i < workspace_words; ++i) words[i] = 0;
    return words;
  }
  [[nodiscard]] __device__ gpukit::workspace take(gpukit::workspace words, short x) const {
    ++words[x & 3];
    return words;
  }
  [[nodiscard]] __device__ counts settle(gpukit::workspace words) const {
    return {{words[0], words[1], words[2], words[3]}};
  }
};

inline bool is_right(count_endings, count_endings::counts result, elements<short> in) {
  for (std::int64_t i = 0; i < in.count; ++i) --result.of[in[i] & 3];
  return same_bits(result, count_endings::counts{});
}

template <class Op, class Result, class T>
bool is_right(const gpukit::detail::without_nan<Op>& skipping, const Result& result, elements<T> in) {
  std::vector<T> numbers;
  for (std::int64_t i = 0; i < in.count; ++i) {
    if (!std::isnan(exactly(in[i]))) numbers.push_back(in[i]);
  }
  return is_right(skipping.op, result, elements<T>{numbers.data(), static_cast<std::int64_t>(numbers.size())});
}

template <std::size_t Part = 0, class... Ops, class Results, class T>
bool is_right(const gpukit::detail::several<Ops...>& all, const Results& results, elements<T> in) {
  if constexpr (Part + 1 < sizeof...(Ops)) {
    if (!is_right<Part + 1>(all, results, in)) return false;
  }
  return is_right(std::get<Part>(all.ops), cuda::std::get<Part>(results), in);
}

} // namespace test
