// The sum.
#pragma once

#include <gpukit/detail/kernel/operators.cuh>
#include <gpukit/detail/kernel/tile.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// The type that a sum of T is given in, and the one that it is kept in on the way.
template <class T, bool = is_complex<T>>
struct sum_types {
  static constexpr bool widens = cuda::std::is_integral_v<T> && sizeof(T) <= 8;
  static constexpr bool is_signed = cuda::std::is_signed_v<T> || cuda::std::is_same_v<T, bool>;
  using result =
      cuda::std::conditional_t<widens, cuda::std::conditional_t<is_signed, std::int64_t, std::uint64_t>, computed<T>>;
  using state = cuda::std::conditional_t<is_real<T>, double, T>;
};

template <template <class> class Complex, class Real>
struct sum_types<Complex<Real>, true> {
  using result = Complex<typename sum_types<Real>::result>;
  using state = Complex<typename sum_types<Real>::state>;
};

/// The sum of a tile of 1- or 2-byte integers, as dot products with ones.
template <class T, int N>
__device__ auto sum_packed(const tile<T, N>& integers) {
  using word = cuda::std::conditional_t<cuda::std::is_signed_v<T>, int, unsigned>;
  constexpr word ones = 0x01010101;
  word total = 0;
#pragma unroll
  for (const word w : integers.words) total = sizeof(T) == 1 ? __dp4a(w, ones, total) : __dp2a_lo(w, ones, total);
  return total;
}

template <class T, class Result>
struct sum_of {
  static_assert((is_number<T> || is_complex<T>) && (is_number<Result> || is_complex<Result>),
                "gpukit sums numbers: for another type, reduce with gpukit::ops::monoid");
  using state = typename sum_types<Result>::state;
  using merge_with = plus;

  [[nodiscard]] __host__ __device__ state identity() const { return state{}; }
  [[nodiscard]] __host__ __device__ state take(state s, T x) const { return merge(s, convert<state>(x)); }
  [[nodiscard]] __host__ __device__ state merge(state a, state b) const { return plus{}(a, b); }
  [[nodiscard]] __host__ __device__ Result result(state s) const { return convert<Result>(s); }

  template <class Tile>
  [[nodiscard]] __device__ state take_tile(state s, const Tile& tile) const {
    constexpr int n = Tile::size;
    if constexpr (cuda::std::is_integral_v<T> && sizeof(T) < 4 && n * sizeof(T) % 4 == 0) {
      return merge(s, convert<state>(sum_packed(packed<T, n>(tile.elements))));
    } else {
      // Float sums add a tile in float and everything above it in double. Pairing keeps that to four roundings.
      using term = cuda::std::conditional_t<holds_without_loss<computed<Result>, T>(), computed<Result>, state>;
      term terms[n];
#pragma unroll
      for (int i = 0; i < n; ++i) terms[i] = convert<term>(tile[i]);
#pragma unroll
      for (int distance = 1; distance < n; distance *= 2) {
#pragma unroll
        for (int i = 0; i + distance < n; i += 2 * distance) terms[i] = plus{}(terms[i], terms[i + distance]);
      }
      return merge(s, convert<state>(terms[0]));
    }
  }
};

} // namespace detail

namespace ops {

/// Integers and bool sum in 64 bits, half types to float, and other types to their own.
struct sum {
  template <class T>
  [[nodiscard]] detail::sum_of<T, typename detail::sum_types<T>::result> for_element() const {
    return {};
  }
};

/// The sum, computed in and given as Result.
template <class Result>
struct sum_as {
  template <class T>
  [[nodiscard]] detail::sum_of<T, Result> for_element() const {
    return {};
  }
};

} // namespace ops
GPUKIT_END_NAMESPACE
