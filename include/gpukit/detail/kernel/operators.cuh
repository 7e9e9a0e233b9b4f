// plus, minimum and maximum, by gpukit's rules for overflow, NaN and zeros.
#pragma once

#include <gpukit/detail/kernel/numbers.cuh>

#include <cmath>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

enum class side : std::uint8_t { min, max };

/// For half types, single or paired.
template <side Side, bool SkipNan, class T>
__device__ T extreme_of_halves(const T& a, const T& b) {
  constexpr bool is_min = Side == side::min;
  if constexpr (is_half<T>) {
    if constexpr (SkipNan) return is_min ? __hmin(a, b) : __hmax(a, b);
    return is_min ? __hmin_nan(a, b) : __hmax_nan(a, b);
  } else {
    if constexpr (SkipNan) return is_min ? __hmin2(a, b) : __hmax2(a, b);
    return is_min ? __hmin2_nan(a, b) : __hmax2_nan(a, b);
  }
}

/// The GPU's own instructions put -0 below +0.
template <side Side, bool SkipNan, class T>
__host__ __device__ T extreme_of_reals(T a, T b) {
  constexpr bool is_min = Side == side::min;
#ifdef __CUDA_ARCH__
  if constexpr (is_half<T>) {
    return extreme_of_halves<Side, SkipNan>(a, b);
  } else if constexpr (__CUDA_ARCH__ >= 800 && !SkipNan && sizeof(T) == 4) {
    if constexpr (is_min) asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    if constexpr (!is_min) asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  } else {
    const T number = is_min ? fmin(a, b) : fmax(a, b);
    return !SkipNan && (is_nan(a) || is_nan(b)) ? not_a_number<T>() : number;
  }
#else
  if (is_nan(a) || is_nan(b)) return is_nan(a) != SkipNan ? a : b;
  const auto x = convert<computed<T>>(a);
  const auto y = convert<computed<T>>(b);
  return (x < y || (x == y && std::signbit(x))) == is_min ? a : b;
#endif
}

template <side Side, bool SkipNan = false>
struct extreme_of_two {
  template <class T>
  __host__ __device__ T operator()(const T& a, const T& b) const {
    if constexpr (is_real<T>) {
      return extreme_of_reals<Side, SkipNan>(a, b);
    } else {
      return Side == side::min ? smaller(a, b) : larger(a, b);
    }
  }
};

} // namespace detail

/// a + b in the operands' type. Integers wrap.
struct plus {
  template <class T>
  __host__ __device__ T operator()(const T& a, const T& b) const {
    if constexpr (cuda::std::is_integral_v<T> && cuda::std::is_signed_v<T>) {
      using bits = cuda::std::make_unsigned_t<T>;
      return static_cast<T>(static_cast<bits>(a) + static_cast<bits>(b));
    } else if constexpr (detail::is_half<T>) {
      return __hadd(a, b);
    } else {
      return static_cast<T>(a + b);
    }
  }
};

/// The lesser and the greater of two: NaN if either is, and -0 counts as below +0.
using minimum = detail::extreme_of_two<detail::side::min>;
using maximum = detail::extreme_of_two<detail::side::max>;

GPUKIT_END_NAMESPACE
