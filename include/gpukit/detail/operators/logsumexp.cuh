// The logarithm of a sum of exponentials. A state keeps the greatest element so far and sums exp(x - max), so nothing
// overflows; when the maximum rises, the sum is scaled down to match.
#pragma once

#include <gpukit/detail/device/source.cuh>
#include <gpukit/detail/operators/sum.cuh>

namespace gpukit {

template <class Real>
struct alignas(2 * sizeof(Real)) logsumexp_result {
  Real max; ///< NaN if any element is
  Real sum; ///< of exp(x - max); 0 if max is -inf, and NaN if it is +inf or NaN

  /// The logarithm of the sum of exp(x).
  [[nodiscard]] __host__ __device__ Real value() const { return sum > 0 ? max + std::log(sum) : max; }
};

} // namespace gpukit

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// For x <= 0. The error of the quick form grows with -x, but only as fast as the term's share of a sum shrinks.
__device__ inline float exp_of_gap(float x) {
  x *= 1.442695041F; // log2(e)
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}
__device__ __noinline__ inline double exp_of_gap(double x) { return exp(x); } // copies of it would spill

/// The same, to scale a whole sum by. On a smooth ramp, a factor rounded to float would err the same way at each step.
__device__ inline double scale_for_gap(float x) {
  const bool is_near_one = x > -1.0F / 16;
  const float series = x * (1 + x * (1.0F / 2 + x * (1.0F / 6 + x * (1.0F / 24))));
  return static_cast<double>(is_near_one ? series : exp_of_gap(x)) + (is_near_one ? 1.0 : 0.0);
}
__device__ inline double scale_for_gap(double x) { return exp_of_gap(x); }

template <class T>
struct logsumexp_of {
  static_assert(is_number<T>, "gpukit::ops::logsumexp takes real numbers or integers");
  using real = cuda::std::conditional_t<cuda::std::is_same_v<T, double>, double, float>;
  using limits = cuda::std::numeric_limits<real>;

  struct state {
    real max;
    double sum; ///< a float would stop growing in a long run
  };

  [[nodiscard]] __host__ __device__ state identity() const { return {-limits::infinity(), 0}; }

  [[nodiscard]] __host__ __device__ logsumexp_result<real> result(state s) const {
    return {s.max, s.max < limits::infinity() ? static_cast<real>(s.sum) : limits::quiet_NaN()};
  }

  [[nodiscard]] __device__ state take(state s, T x) const { return merge(s, {convert<real>(x), 1}); }

  /// Only the side with the lower maximum is scaled, which takes one exponential.
  [[nodiscard]] __device__ state merge(state a, state b) const {
    const real rise = b.max - finite(a.max);
    const double scale = exp_of_gap(-fabs(rise));
    return {maximum{}(a.max, b.max), fma(rise > 0 ? a.sum : b.sum, scale, rise > 0 ? b.sum : a.sum)};
  }

  /// The maximum comes first, so that each element takes one exponential.
  template <class Vector>
  [[nodiscard]] __device__ state take_tile(state s, const Vector& vector) const {
    const auto x = evaluate<Vector::size>([&](int i) { return convert<real>(vector[i]); });
    real max = s.max;
#pragma unroll
    for (int i = 0; i < Vector::size; ++i) max = maximum{}(max, x[i]);
    const real top = finite(max);
    const real terms = sum_in_pairs<Vector::size>([&](int i) { return exp_of_gap(x[i] - top); });
    return {max, fma(s.sum, scale_for_gap(s.max - top), static_cast<double>(terms))};
  }

private:
  /// In place of -inf, from which the distance of another -inf would be NaN.
  __device__ static real finite(real max) { return fmax(max, limits::lowest()); }
};

} // namespace detail

namespace ops {

/// Gives a logsumexp_result of float, or of double for doubles.
struct logsumexp {
  template <class T>
  [[nodiscard]] detail::logsumexp_of<T> for_element() const {
    return {};
  }
};

} // namespace ops
GPUKIT_END_NAMESPACE
