// plus, minimum and maximum, by gpukit's rules for overflow, NaN and zeros. Operations on floats name their
// instructions, because --use_fast_math would otherwise make them flush subnormals to zero.
#pragma once

#include <gpukit/detail/core/convert.cuh>

#include <cmath>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

enum class side : std::uint8_t { min, max };

__host__ __device__ inline float add_floats(float a, float b) {
#ifdef __CUDA_ARCH__
  asm("add.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
  return a;
#else
  return a + b;
#endif
}

/// a >= b.
template <class T>
__host__ __device__ bool is_at_least(T a, T b) {
#ifdef __CUDA_ARCH__
  if constexpr (cuda::std::is_same_v<T, float>) {
    unsigned holds;
    asm("{ .reg .pred p; setp.ge.f32 p, %1, %2; selp.u32 %0, 1, 0, p; }" : "=r"(holds) : "f"(a), "f"(b));
    return holds != 0;
  }
#endif
  return a >= b;
}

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

/// Whether the GPU has instructions for the extremes of half types.
#if __CUDA_ARCH__ >= 800
inline constexpr bool compares_halves = true;
#else
inline constexpr bool compares_halves = false;
#endif

/// The GPU's own instructions put -0 below +0.
template <side Side, bool SkipNan, class T>
__host__ __device__ T extreme_of_reals(T a, T b) {
  constexpr bool is_min = Side == side::min;
#ifdef __CUDA_ARCH__
  if constexpr (is_half<T> && compares_halves) {
    return extreme_of_halves<Side, SkipNan>(a, b);
  } else if constexpr (is_narrow_real<T>) {
    return convert_back<T>(extreme_of_reals<Side, SkipNan>(convert<float>(a), convert<float>(b)));
  } else if constexpr (__CUDA_ARCH__ >= 800 && !SkipNan && sizeof(T) == 4) {
    if constexpr (is_min) asm("min.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    if constexpr (!is_min) asm("max.NaN.f32 %0, %0, %1;" : "+f"(a) : "f"(b));
    return a;
  } else {
    T number = a;
    if constexpr (sizeof(T) == 8) number = is_min ? fmin(a, b) : fmax(a, b);
    if constexpr (sizeof(T) == 4 && is_min) asm("min.f32 %0, %0, %1;" : "+f"(number) : "f"(b));
    if constexpr (sizeof(T) == 4 && !is_min) asm("max.f32 %0, %0, %1;" : "+f"(number) : "f"(b));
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
    } else if constexpr (cuda::std::is_same_v<detail::computed<T>, float>) {
      return detail::convert<T>(detail::add_floats(detail::convert<float>(a), detail::convert<float>(b)));
    } else if constexpr (detail::is_complex<T>) {
      return T((*this)(a.real(), b.real()), (*this)(a.imag(), b.imag()));
    } else {
      return static_cast<T>(a + b);
    }
  }
};

/// The lesser and the greater of two: NaN if either is, and -0 counts as below +0.
using minimum = detail::extreme_of_two<detail::side::min>;
using maximum = detail::extreme_of_two<detail::side::max>;

GPUKIT_END_NAMESPACE
