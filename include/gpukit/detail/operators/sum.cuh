// The sum. Only its final rounding can overflow.
#pragma once

#include <gpukit/detail/core/arithmetic.cuh>
#include <gpukit/detail/device/vector.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// The type that a sum of T is given in.
template <class T, bool = is_complex<T>>
struct default_sum {
  static constexpr bool widens = cuda::std::is_integral_v<T> && sizeof(T) <= 8;
  static constexpr bool is_signed = cuda::std::is_signed_v<T> || cuda::std::is_same_v<T, bool>;
  using type =
      cuda::std::conditional_t<widens, cuda::std::conditional_t<is_signed, std::int64_t, std::uint64_t>, computed<T>>;
};

template <template <class> class Complex, class Real>
struct default_sum<Complex<Real>, true> {
  using type = Complex<typename default_sum<Real>::type>;
};

/// A sum of doubles, which have no wider type to add in. It keeps the huge terms apart, scaled down, so that 2^63 of
/// either kind cannot overflow.
struct sum_of_doubles {
  static constexpr double least_huge = 0x1p960;
  static constexpr double scale = 0x1p64;

  double ordinary;
  double huge; ///< in units of `scale`

  __host__ __device__ sum_of_doubles operator+(const sum_of_doubles& other) const {
    return {ordinary + other.ordinary, huge + other.huge};
  }
  __host__ __device__ explicit operator double() const { return fma(huge, scale, ordinary); }
};

/// The sum of a vector of 1- or 2-byte integers, as dot products with ones.
template <class T, int N>
__device__ auto sum_packed(const vec<T, N>& integers) {
  using word = cuda::std::conditional_t<cuda::std::is_signed_v<T>, int, unsigned>;
  constexpr word ones = 0x01010101;
  word total = 0;
#pragma unroll
  for (const word w : integers.words) total = sizeof(T) == 1 ? __dp4a(w, ones, total) : __dp2a_lo(w, ones, total);
  return total;
}

/// The sum of term(0) to term(N - 1). Adding in pairs takes 16 terms through only four roundings.
template <int N, class Term>
__host__ __device__ auto sum_in_pairs(Term term) {
  decltype(term(0)) terms[N];
  GPUKIT_UNROLL(N)
  for (int i = 0; i < N; ++i) terms[i] = term(i);
  GPUKIT_UNROLL(N)
  for (int distance = 1; distance < N; distance *= 2) {
    GPUKIT_UNROLL(N)
    for (int i = 0; i + distance < N; i += 2 * distance) terms[i] = plus{}(terms[i], terms[i + distance]);
  }
  return terms[0];
}

template <class T, class Result>
struct sum_of {
  static_assert(is_number<T> && is_number<Result>,
                "gpukit sums numbers: for another type, reduce with gpukit::ops::monoid");
  using wide = cuda::std::conditional_t<is_real<Result>, double, Result>;
  using state = cuda::std::conditional_t<is_real<Result> && cuda::std::is_same_v<T, double>, sum_of_doubles, wide>;
  static constexpr bool merges_by_plus = true; ///< lets an atomic finish use the hardware's addition

  [[nodiscard]] __host__ __device__ state identity() const { return state{}; }
  [[nodiscard]] __host__ __device__ state merge(state a, state b) const { return plus{}(a, b); }
  [[nodiscard]] __host__ __device__ Result result(state s) const { return convert<Result>(static_cast<wide>(s)); }

  [[nodiscard]] __host__ __device__ state take(state s, T x) const {
    if constexpr (cuda::std::is_same_v<state, sum_of_doubles>) {
      return take_doubles<1>(s, &x);
    } else {
      return merge(s, convert<state>(x));
    }
  }

  template <class Vector>
  [[nodiscard]] __device__ state take_tile(state s, const Vector& vector) const {
    return take_all<Vector::size>(s, vector.elements);
  }

  template <int N, class Elements>
  [[nodiscard]] __device__ state take_all(state s, const Elements& elements) const {
    // Float sums add a vector in float, and everything above it in double.
    using term = cuda::std::conditional_t<holds_without_loss<computed<Result>, T>(), computed<Result>, wide>;
    if constexpr (cuda::std::is_integral_v<T> && sizeof(T) < 4 && N * sizeof(T) % 4 == 0) {
      return merge(s, convert<state>(sum_packed(packed<T, N>(elements))));
    } else if constexpr (cuda::std::is_same_v<state, sum_of_doubles>) {
      return take_doubles<N>(s, elements);
    } else {
      const term total = sum_in_pairs<N>([&](int i) { return convert<term>(elements[i]); });
      if constexpr (cuda::std::is_same_v<term, float> && is_one_of<T, float, __nv_bfloat16>) {
        if (!(fabsf(total) <=
              cuda::std::numeric_limits<float>::max())) { // it may have overflowed: redo it, scaled down
          return s + 256 * convert<state>(sum_in_pairs<N>([&](int i) { return convert<float>(elements[i]) / 256; }));
        }
      }
      return merge(s, convert<state>(total));
    }
  }

private:
  template <int N, class Elements>
  __host__ __device__ static state take_doubles(state s, const Elements& elements) {
    const double total = sum_in_pairs<N>([&](int i) { return elements[i]; });
    if (fabs(total) < state::least_huge) return {s.ordinary + total, s.huge};
    return {s.ordinary, s.huge + sum_in_pairs<N>([&](int i) { return elements[i] / state::scale; })};
  }
};

/// The real and the imaginary parts are two sums.
template <class T, class Result>
struct complex_sum_of {
  using part = sum_of<real_t<T>, real_t<Result>>;
  struct state {
    typename part::state real;
    typename part::state imag;
  };

  [[nodiscard]] __host__ __device__ state identity() const { return {}; }
  [[nodiscard]] __host__ __device__ Result result(state s) const {
    return Result(part{}.result(s.real), part{}.result(s.imag));
  }
  [[nodiscard]] __host__ __device__ state take(state s, T x) const {
    return {part{}.take(s.real, real_of(x)), part{}.take(s.imag, imag_of(x))};
  }
  [[nodiscard]] __host__ __device__ state merge(state a, state b) const {
    return {part{}.merge(a.real, b.real), part{}.merge(a.imag, b.imag)};
  }

  template <class Vector>
  [[nodiscard]] __device__ state take_tile(state s, const Vector& vector) const {
    constexpr int n = Vector::size;
    return {part{}.template take_all<n>(s.real, make_vector<real_t<T>, n>([&](int i) { return real_of(vector[i]); })),
            part{}.template take_all<n>(s.imag, make_vector<real_t<T>, n>([&](int i) { return imag_of(vector[i]); }))};
  }
};

template <class T, class Result>
using sum_for = cuda::std::conditional_t<is_complex<Result>, complex_sum_of<T, Result>, sum_of<T, Result>>;

} // namespace detail

namespace ops {

/// Integers and bool sum in 64 bits, half and fp8 types to float, and other types to their own.
struct sum {
  template <class T>
  [[nodiscard]] detail::sum_for<T, typename detail::default_sum<T>::type> for_element() const {
    return {};
  }
};

/// The sum, given as Result. It is kept in double if that is a floating type, and otherwise in Result itself.
template <class Result>
struct sum_as {
  template <class T>
  [[nodiscard]] detail::sum_for<T, Result> for_element() const {
    return {};
  }
};

} // namespace ops
GPUKIT_END_NAMESPACE
