// Conversions that round once, whatever the build. PyTorch's turns the half types' own conversions off, and
// --use_fast_math would flush subnormals in a cast between float and double.
#pragma once

#include <gpukit/detail/core/bits.cuh>
#include <gpukit/detail/core/numbers.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// A double that a narrower type rounds to the same value as it would x. A long integer loses its low bits, but the
/// last bit that stays records whether any of them was set.
template <class T>
__host__ __device__ double double_for_rounding(T x) {
  double scale = 1;
  if constexpr (cuda::std::is_integral_v<T> && sizeof(T) >= 8) {
    for (; x / (T{1} << 53) != 0; scale *= 2048) x = x >> 11 | T{(x & 2047) != 0};
  }
  return static_cast<double>(x) * scale;
}

/// Rounds a float or a double to a half or fp8 type.
template <class To, class From>
__host__ __device__ To round_to_narrow(From x) {
  if constexpr (is_fp8<To>) {
    return To(x);
  } else if constexpr (cuda::std::is_same_v<To, __half>) {
    return sizeof(From) == 4 ? __float2half(x) : __double2half(x);
  } else {
    return sizeof(From) == 4 ? __float2bfloat16(x) : __double2bfloat16(x);
  }
}

/// static_cast, by the rules at the top of this file.
template <class To, class From>
__host__ __device__ To convert(const From& x) {
  if constexpr (cuda::std::is_same_v<To, From>) {
    return x;
  } else if constexpr (is_complex<To> && (is_complex<From> || is_number<From>)) {
    return To(convert<real_t<To>>(real_of(x)), convert<real_t<To>>(imag_of(x)));
  } else if constexpr (cuda::std::is_same_v<From, __half>) {
    return convert<To>(__half2float(x));
  } else if constexpr (cuda::std::is_same_v<From, __nv_bfloat16>) {
    return convert<To>(from_bits<float>(std::uint32_t{from_bits<std::uint16_t>(x)} << 16)); // merges with unpacking
  } else if constexpr (is_fp8<From>) {
    return convert<To>(static_cast<float>(x));
  } else if constexpr (is_narrow_real<To> && holds_without_loss<float, number_behind<From>>()) {
    return round_to_narrow<To>(static_cast<float>(x));
  } else if constexpr (is_narrow_real<To>) {
    return round_to_narrow<To>(double_for_rounding(x));
#ifdef __CUDA_ARCH__
  } else if constexpr (is_one_of<To, float, double> && is_one_of<From, float, double>) {
    To converted;
    if constexpr (sizeof(To) == 8) asm("cvt.f64.f32 %0, %1;" : "=d"(converted) : "f"(x));
    if constexpr (sizeof(To) == 4) asm("cvt.rn.f32.f64 %0, %1;" : "=f"(converted) : "d"(x));
    return converted;
#endif
  } else {
    return static_cast<To>(x);
  }
}

/// Undoes a conversion to computed<T>. The fp8 types' own conversions saturate, which would lose e5m2's infinities.
template <class T>
__host__ __device__ T convert_back(computed<T> x) {
  if constexpr (cuda::std::is_same_v<T, __nv_fp8_e5m2>) { // which is the high byte of a __half
    return from_bits<T>(static_cast<std::uint8_t>(from_bits<std::uint16_t>(convert<__half>(x)) >> 8));
  } else {
    return convert<T>(x);
  }
}

template <class T>
__host__ __device__ T not_a_number() {
  return convert<T>(cuda::std::numeric_limits<computed<T>>::quiet_NaN());
}

/// A complex number is NaN if either part is.
template <class T>
__host__ __device__ bool is_nan(const T& x) {
  if constexpr (is_complex<T>) {
    return is_nan(x.real()) || is_nan(x.imag());
  } else if constexpr (is_real<number_behind<T>>) {
    const auto value = convert<computed<number_behind<T>>>(x);
    return value != value; // NOLINT(misc-redundant-expression)
  } else {
    return false;
  }
}

} // namespace detail
GPUKIT_END_NAMESPACE
