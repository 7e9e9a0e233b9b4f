// The reductions behind min, max, their indices, and both at once.
#pragma once

#include <gpukit/detail/core/arithmetic.cuh>
#include <gpukit/detail/device/vector.cuh>

namespace gpukit {

// Both are aligned so that one access moves them.

template <class T>
struct alignas(sizeof(T) <= 8 ? 2 * sizeof(T) : alignof(T)) minmax_result {
  T min;
  T max;
};

template <class T>
struct alignas(sizeof(T) <= 8 ? 16 : alignof(T)) arg_result {
  T value;
  std::int64_t index;
};

} // namespace gpukit

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <class T>
struct result_store<arg_result<T>> {
  __device__ void operator()(arg_result<T>* out, const arg_result<T>& result) const {
    if constexpr (sizeof(T) < 8) {
      *reinterpret_cast<longlong2*>(out) = {from_bits<word_t<sizeof(T)>>(result.value), result.index};
    } else {
      *out = result;
    }
  }
};

template <class T>
struct result_store<minmax_result<arg_result<T>>> {
  __device__ void operator()(minmax_result<arg_result<T>>* out, const minmax_result<arg_result<T>>& result) const {
    result_store<arg_result<T>>{}(&out->min, result.min);
    result_store<arg_result<T>>{}(&out->max, result.max);
  }
};

/// The extremes of two pairs of 16-bit integers, each pair in a word.
template <side Side, class T>
__device__ unsigned extreme_of_pairs(unsigned a, unsigned b) {
  if constexpr (cuda::std::is_signed_v<T>) return Side == side::min ? __vmins2(a, b) : __vmaxs2(a, b);
  return Side == side::min ? __vminu2(a, b) : __vmaxu2(a, b);
}

template <class T, side Side, bool SkipNan>
struct extreme_of {
  static_assert(is_number<T>, "gpukit finds extremes of real numbers and integers: for another type, use ops::monoid");
  static constexpr bool needs_elements = true;
  static constexpr bool idempotent = true;

  /// What every element beats or ties with.
  [[nodiscard]] __host__ __device__ T identity() const {
    using limits = cuda::std::numeric_limits<computed<T>>;
    if constexpr (!is_real<T>) {
      return Side == side::min ? limits::max() : limits::min();
    } else {
      return SkipNan ? not_a_number<T>()
                     : convert_back<T>(Side == side::min ? limits::infinity() : -limits::infinity());
    }
  }
  [[nodiscard]] __device__ T of_nothing() const { return extreme_of<T, Side, true>{}.identity(); }
  [[nodiscard]] __host__ __device__ T take(T s, T x) const { return merge(s, x); }
  [[nodiscard]] __host__ __device__ T merge(T a, T b) const { return extreme_of_two<Side, SkipNan>{}(a, b); }
  [[nodiscard]] __host__ __device__ T result(T s) const { return s; }

  template <class Vector>
  [[nodiscard]] __device__ T take_tile(T s, const Vector& vector) const {
    return merge(s, of_vector(packed<T, Vector::size>(vector.elements)));
  }

  template <int N>
  [[nodiscard]] __device__ T of_vector(const vec<T, N>& values) const {
    constexpr bool goes_in_pairs = is_real<T> ? is_half<T> && compares_halves : sizeof(T) < 4;
    if constexpr (goes_in_pairs && N * sizeof(T) % 4 == 0) {
      unsigned best = pair_from(values.words[0]);
#pragma unroll
      for (int i = 1; i < vec<T, N>::word_count; ++i) best = merge_pairs(best, pair_from(values.words[i]));
      const vec<T, 4 / sizeof(T)> last{{merge_pairs(best, best << 16)}};
      return last[last.size - 1];
    } else {
      auto best = convert<computed<T>>(values[0]);
#pragma unroll
      for (int i = 1; i < N; ++i) best = extreme_of_two<Side, SkipNan>{}(best, convert<computed<T>>(values[i]));
      return convert_back<T>(best);
    }
  }

private:
  /// No instruction compares bytes, but the high byte decides between 16-bit integers.
  __device__ static unsigned pair_from(unsigned word) { return sizeof(T) == 1 ? merge_pairs(word, word << 8) : word; }

  __device__ static unsigned merge_pairs(unsigned a, unsigned b) {
    if constexpr (is_half<T>) {
      using pair = cuda::std::conditional_t<cuda::std::is_same_v<T, __half>, __half2, __nv_bfloat162>;
      return from_bits<unsigned>(extreme_of_halves<Side, SkipNan>(from_bits<pair>(a), from_bits<pair>(b)));
    } else {
      return extreme_of_pairs<Side, T>(a, b);
    }
  }
};

/// The extreme and its first index. The identity's index is -1, which as an unsigned number loses every tie.
template <class T, side Side, bool SkipNan>
struct arg_extreme_of {
  static constexpr bool needs_elements = true;
  static constexpr bool idempotent = true;
  using state = arg_result<T>;
  using values = extreme_of<T, Side, SkipNan>;

  [[nodiscard]] __host__ __device__ state identity() const { return {values{}.identity(), -1}; }
  [[nodiscard]] __device__ state of_nothing() const { return {values{}.of_nothing(), -1}; }
  [[nodiscard]] __host__ __device__ state take(state s, T x, index_t index) const { return merge(s, {x, index}); }
  [[nodiscard]] __host__ __device__ state merge(state a, state b) const { return wins(b, a) ? b : a; }
  [[nodiscard]] __host__ __device__ state result(state s) const { return SkipNan && is_nan(s.value) ? identity() : s; }

  template <class Vector>
  [[nodiscard]] __device__ state take_tile(state s, const Vector& vector) const {
    constexpr int n = Vector::size;
    const auto elements = packed<T, n>(vector.elements);
    if constexpr (!is_real<T> && sizeof(T) == 1 && n % 4 == 0) {
      // With its place as the low byte of each 16-bit key, the extreme comes out already located.
      constexpr unsigned flip = Side == side::min ? 0 : 0xFFFFFFFF; // so that the first of equals wins
      unsigned best = 0;
#pragma unroll
      for (int i = 0; i < n / 4; ++i) {
        const unsigned places = (0x03020100 + 0x04040404 * i) ^ flip;
        const unsigned keys = extreme_of_pairs<Side, T>(__byte_perm(elements.words[i], places, 0x1504),
                                                        __byte_perm(elements.words[i], places, 0x3726));
        best = i == 0 ? keys : extreme_of_pairs<Side, T>(best, keys);
      }
      best = extreme_of_pairs<Side, T>(best, best >> 16);
      const auto value = from_bits<T>(static_cast<std::uint8_t>(best >> 8));
      return merge(s, {value, vector.index((best ^ flip) & 0xFF)});
    } else {
      // Most vectors lose even with the index of their first element, and need not be searched.
      const T extreme = values{}.of_vector(elements);
      if (!wins({extreme, vector.first}, s)) return s;
      // A zero or a NaN may have other bits than the first element that ties with it. Under --use_fast_math, a
      // subnormal counts as zero here, which keeps it from first_equal's plain comparison.
      if constexpr (is_real<T>) {
        if (!(fabs(convert<computed<T>>(extreme)) > 0)) return merge(s, first_tie(vector, elements, extreme));
      }
      return merge(s, {extreme, vector.index(first_equal(elements, extreme))});
    }
  }

private:
  template <int N>
  __device__ static int first_equal(const vec<T, N>& elements, T wanted) {
    if constexpr (sizeof(T) == 2 && N % 2 == 0) {
      // A half of the difference is zero only at a match, so the least of the keys below is the first match's place.
      const unsigned twice = from_bits<std::uint16_t>(wanted) * 0x10001U;
      unsigned least = ~0U;
#pragma unroll
      for (int i = 0; i < N / 2; ++i) {
        least = __vminu2(least, __vminu2(elements.words[i] ^ twice, 0x10001) * N + (0x10000 + 0x20002 * i));
      }
      return __vminu2(least, least >> 16) & 0xFFFF;
    } else {
      int place = N - 1;
#pragma unroll
      for (int i = N - 2; i >= 0; --i)
        place = convert<computed<T>>(elements[i]) == convert<computed<T>>(wanted) ? i : place;
      return place;
    }
  }

  template <class Vector, int N>
  __device__ static state first_tie(const Vector& indexed, vec<T, N> rest, T extreme) {
    int place = 0;
#pragma unroll 1
    for (; beats(extreme, rest[0]); ++place) rest = shifted_in(rest, extreme);
    return {rest[0], indexed.index(place)};
  }

  __host__ __device__ static bool beats(T challenger, T holder) {
    const auto a = convert<computed<T>>(challenger);
    const auto b = convert<computed<T>>(holder);
    // Comparisons with NaN are false, so this is true if either is NaN.
    const bool not_worse_or_equal = !(Side == side::min ? is_at_least(a, b) : is_at_least(b, a));
    return not_worse_or_equal && !is_nan(SkipNan ? a : b);
  }

  __host__ __device__ static bool wins(const state& a, const state& b) {
    const bool is_earlier = static_cast<std::uint64_t>(a.index) < static_cast<std::uint64_t>(b.index);
    const bool is_better = beats(a.value, b.value);
    const bool is_worse = beats(b.value, a.value);
    return is_better | (is_earlier & !is_worse); // NOLINT(readability-implicit-bool-conversion): || would branch
  }
};

/// One of the two reductions above, for both sides.
template <class T, class Min, class Max>
struct both_sides_of {
  static constexpr bool needs_elements = true;
  static constexpr bool idempotent = true;
  using state = minmax_result<decltype(Min{}.identity())>;

  [[nodiscard]] __host__ __device__ state identity() const { return {Min{}.identity(), Max{}.identity()}; }
  [[nodiscard]] __device__ state of_nothing() const { return {Min{}.of_nothing(), Max{}.of_nothing()}; }
  [[nodiscard]] __host__ __device__ state result(state s) const { return {Min{}.result(s.min), Max{}.result(s.max)}; }
  [[nodiscard]] __host__ __device__ state merge(state a, state b) const {
    return {Min{}.merge(a.min, b.min), Max{}.merge(a.max, b.max)};
  }

  /// With an index if the two sides take one.
  template <class... Index, class = decltype(Min{}.take(Min{}.identity(), T{}, Index{}...))>
  [[nodiscard]] __host__ __device__ state take(state s, T x, Index... index) const {
    return {Min{}.take(s.min, x, index...), Max{}.take(s.max, x, index...)};
  }

  template <class Vector>
  [[nodiscard]] __device__ state take_tile(state s, const Vector& vector) const {
    return {Min{}.take_tile(s.min, vector), Max{}.take_tile(s.max, vector)};
  }
};

/// The types behind ops::min and the others.
template <template <class, side, bool> class Extreme, bool SkipNan, side... Sides>
struct extremes {
  template <class T>
  [[nodiscard]] auto for_element() const {
    if constexpr (sizeof...(Sides) == 1) {
      return (Extreme<T, Sides, SkipNan>{}, ...);
    } else {
      return both_sides_of<T, Extreme<T, Sides, SkipNan>...>{};
    }
  }

  [[nodiscard]] extremes<Extreme, true, Sides...> skipping_nan() const { return {}; }
};

} // namespace detail
GPUKIT_END_NAMESPACE
