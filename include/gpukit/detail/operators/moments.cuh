// The count, mean and variance. A state sums distances from a pivot near the mean, so that a large mean cancels
// nothing and no element needs a division.
#pragma once

#include <gpukit/detail/operators/sum.cuh>

namespace gpukit {

struct moments_result {
  std::int64_t count;
  double mean;               ///< NaN if count is 0
  double squared_deviations; ///< the sum of (x - mean)^2

  /// ddof = 1 gives the sample variance. NaN unless count > ddof.
  [[nodiscard]] __host__ __device__ double variance(double ddof = 0) const {
    const double freedom = static_cast<double>(count) - ddof;
    return freedom > 0 ? squared_deviations / freedom : cuda::std::numeric_limits<double>::quiet_NaN();
  }
};

} // namespace gpukit

GPUKIT_BEGIN_NAMESPACE
namespace detail {

__host__ __device__ inline bool is_finite(double x) { return x * 0 == 0; }

/// The pivot is always finite. Infinities and NaN show in the sum.
struct moments_state {
  double count; ///< exact up to 2^53, and saves a conversion in every merge
  double pivot;
  double sum;
  double squares;

  [[nodiscard]] __host__ __device__ double mean() const { return pivot + sum / count; }
  [[nodiscard]] __host__ __device__ double squared_deviations() const {
    const double deviations = squares - sum * (sum / count);
    return deviations < 0 ? 0 : deviations;
  }

  /// The same elements, with each distance longer by `shift`.
  [[nodiscard]] __host__ __device__ moments_state shifted(double shift, double new_pivot) const {
    const double new_sum = sum + count * shift;
    return {count, new_pivot, new_sum, squares + shift * (sum + new_sum)};
  }

  /// The first element may be far from the rest, so the pivot follows the mean whenever the count passes a level. Any
  /// value near the mean will do, so float's quick reciprocal is enough. Levels are at 32, 512, 8192 and so on; but
  /// elements of 8 bytes leave a double no bits to spare, so for them each power of two from 32 is one.
  template <class T>
  [[nodiscard]] __host__ __device__ moments_state grown_from(double earlier_count) const {
    constexpr int bits_below_level = sizeof(T) < 8 ? 54 : 52; // the exponent starts at bit 52
    const auto level = [](double n) { return static_cast<int>(from_bits<std::uint64_t>(n) >> bits_below_level); };
    if (level(count) <= larger(level(earlier_count), level(31))) return *this;
    float share = static_cast<float>(count);
#ifdef __CUDA_ARCH__
    asm("rcp.approx.ftz.f32 %0, %0;" : "+f"(share));
#else
    share = 1 / share;
#endif
    const double near_mean = pivot + sum * share;
    return is_finite(near_mean) ? shifted(pivot - near_mean, near_mean) : *this;
  }
};

template <class T>
struct moments_of {
  static_assert(is_number<T>, "gpukit::ops::moments takes real numbers or integers");
  using state = moments_state;

  [[nodiscard]] __host__ __device__ state identity() const { return {}; }

  [[nodiscard]] __host__ __device__ state take(state s, T x) const {
    return take_all<1>(s, [&](int) { return x; });
  }

  template <class Vector>
  [[nodiscard]] __device__ state take_tile(state s, const Vector& vector) const {
    constexpr int n = Vector::size;
    if constexpr (is_integer && sizeof(T) == 1 && n % 4 == 0) { // bytes are too many to convert one by one
      s = with_pivot(s, vector[0]);
      const auto bytes = packed<T, n>(vector.elements);
      const double sum = sum_packed(bytes);
      decltype(sum_packed(bytes)) squares = 0;
#pragma unroll
      for (const decltype(squares) word : bytes.words) squares = __dp4a(word, word, squares);
      const double distances = sum - n * s.pivot;
      return {s.count + n, s.pivot, s.sum + distances, s.squares + (squares - s.pivot * (sum + distances))};
    } else {
      return take_all<n>(s, [&](int i) { return vector[i]; });
    }
  }

  /// The side with fewer elements moves to the other's pivot.
  [[nodiscard]] __host__ __device__ state merge(state a, state b) const {
    const bool a_stays = a.count >= b.count;
    const double shift = a_stays ? b.pivot - a.pivot : -(b.pivot - a.pivot);
    const double gain = (a_stays ? b.count : a.count) * shift;
    const state both{a.count + b.count, a_stays ? a.pivot : b.pivot, a.sum + b.sum + gain,
                     a.squares + b.squares + shift * (2 * (a_stays ? b.sum : a.sum) + gain)};
    return both.grown_from<T>(a_stays ? a.count : b.count);
  }

  [[nodiscard]] __host__ __device__ moments_result result(state s) const {
    // Doubles near a long integer are up to 2048 apart. A shift by a whole number takes that gap out exactly.
    const state centred = is_long ? s.shifted(-rint(s.sum / s.count), 0) : s;
    return {static_cast<std::int64_t>(s.count), s.mean(), centred.squared_deviations()};
  }

  /// Takes element(0) to element(N - 1).
  template <int N, class Element>
  __host__ __device__ static state take_all(state before, Element element) {
    state s = with_pivot(before, element(0));
    s.count += N;
    GPUKIT_UNROLL(N)
    for (int i = 0; i < N; ++i) {
      const double from_pivot = distance(element(i), s.pivot);
      s.sum += from_pivot;
      s.squares += from_pivot * from_pivot;
    }
    return is_integer && sizeof(T) == 1 ? s : s.grown_from<T>(before.count);
  }

private:
  static constexpr bool is_integer = cuda::std::is_integral_v<T>;
  static constexpr bool is_long = is_integer && sizeof(T) >= 8;

  /// The first element is the first pivot.
  __host__ __device__ static state with_pivot(state s, T x) {
    if (s.count == 0 && is_finite(convert<double>(x))) s.pivot = convert<double>(x);
    return s;
  }

  __host__ __device__ static double distance(T x, double pivot) {
    if constexpr (is_long) { // a double holds each half exactly, but not the whole
      const auto low = static_cast<std::uint32_t>(x);
      return static_cast<double>(x - low) - pivot + low;
    } else {
      return convert<double>(x) - pivot;
    }
  }
};

/// Squares and differences of doubles can overflow. So a state that has met a huge element holds the moments of its
/// elements times 2^-560, which is exact for all that matter beside that one. Its count is then negative.
struct moments_of_doubles {
  using state = moments_state;

  [[nodiscard]] __host__ __device__ state identity() const { return {}; }

  [[nodiscard]] __host__ __device__ state take(state s, double x) const { return take_all<1>(s, &x); }

  template <class Vector>
  [[nodiscard]] __device__ state take_tile(state s, const Vector& vector) const {
    return take_all<Vector::size>(s, vector);
  }

  [[nodiscard]] __host__ __device__ state merge(state a, state b) const {
    const bool is_scaled = a.count < 0 || b.count < 0;
    return marked(plain{}.merge(opened(a, is_scaled), opened(b, is_scaled)), is_scaled);
  }

  [[nodiscard]] __host__ __device__ moments_result result(state s) const {
    const moments_result r = plain{}.result(opened(s, s.count < 0));
    return s.count < 0 ? moments_result{r.count, r.mean / scale, r.squared_deviations / scale / scale} : r;
  }

private:
  using plain = moments_of<double>;
  static constexpr double least_huge = 0x1p460;
  static constexpr double scale = 0x1p-560;

  /// With its true count, and scaled down if it is to be and is not yet.
  __host__ __device__ static state opened(state s, bool is_scaled) {
    if (is_scaled && s.count >= 0) return {s.count, s.pivot * scale, s.sum * scale, s.squares * scale * scale};
    return {fabs(s.count), s.pivot, s.sum, s.squares};
  }

  __host__ __device__ static state marked(state s, bool is_scaled) {
    return {is_scaled ? -s.count : s.count, s.pivot, s.sum, s.squares};
  }

  template <int N, class Elements>
  __host__ __device__ static state take_all(state s, const Elements& elements) {
    bool is_scaled = s.count < 0;
    GPUKIT_UNROLL(N)
    for (int i = 0; i < N; ++i) is_scaled = is_scaled || fabs(elements[i]) >= least_huge;
    const double factor = is_scaled ? scale : 1;
    return marked(plain::take_all<N>(opened(s, is_scaled), [&](int i) { return elements[i] * factor; }), is_scaled);
  }
};

} // namespace detail

namespace ops {

/// Gives a moments_result, computed in double.
struct moments {
  template <class T>
  [[nodiscard]] auto for_element() const {
    return cuda::std::conditional_t<cuda::std::is_same_v<T, double>, detail::moments_of_doubles,
                                    detail::moments_of<T>>{};
  }
};

} // namespace ops
GPUKIT_END_NAMESPACE
