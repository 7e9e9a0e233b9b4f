// What gpukit knows of number types. Half types go through named intrinsics, because builds such as PyTorch's turn
// their operators and conversions off.
#pragma once

#include <gpukit/detail/config.cuh>

#include <cuda/std/limits>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <class T>
inline constexpr bool is_half = cuda::std::is_same_v<T, __half> || cuda::std::is_same_v<T, __nv_bfloat16>;

/// GPUs have no long double.
template <class T>
inline constexpr bool is_real = is_half<T> || cuda::std::is_same_v<T, float> || cuda::std::is_same_v<T, double>;

template <class T>
inline constexpr bool is_number = is_real<T> || cuda::std::is_integral_v<T>;

/// The type that arithmetic on a T is done in.
template <class T>
using computed = cuda::std::conditional_t<is_half<T>, float, T>;

/// static_cast, whatever the build does to half types.
template <class To, class From>
__host__ __device__ To convert(const From& x) {
  if constexpr (cuda::std::is_same_v<To, From>) {
    return x;
  } else if constexpr (cuda::std::is_same_v<From, __half>) {
    return convert<To>(__half2float(x));
  } else if constexpr (cuda::std::is_same_v<From, __nv_bfloat16>) {
    return convert<To>(__bfloat162float(x));
  } else if constexpr (cuda::std::is_same_v<To, __half>) {
    return sizeof(From) < 4 || cuda::std::is_same_v<From, float> ? __float2half(x) : __double2half(x);
  } else if constexpr (cuda::std::is_same_v<To, __nv_bfloat16>) {
    return sizeof(From) < 4 || cuda::std::is_same_v<From, float> ? __float2bfloat16(x) : __double2bfloat16(x);
  } else {
    return static_cast<To>(x);
  }
}

template <class T>
__host__ __device__ bool is_nan(const T& x) {
  if constexpr (is_real<T>) {
    const auto value = convert<computed<T>>(x);
    return value != value; // NOLINT(misc-redundant-expression)
  } else {
    return false;
  }
}

template <class T>
__host__ __device__ T not_a_number() {
  return convert<T>(cuda::std::numeric_limits<computed<T>>::quiet_NaN());
}

/// Whether every From is also a To.
template <class To, class From>
__host__ __device__ constexpr bool holds_without_loss() {
  if constexpr (cuda::std::is_same_v<To, From>) {
    return true;
  } else if constexpr (is_complex<To> && is_complex<From>) {
    return holds_without_loss<real_part<To>, real_part<From>>();
  } else if constexpr (is_complex<To>) {
    return holds_without_loss<real_part<To>, From>();
  } else if constexpr (is_half<To>) {
    return cuda::std::is_integral_v<From> && sizeof(From) == 1;
  } else if constexpr (is_number<To> && is_number<From>) {
    using to = cuda::std::numeric_limits<To>;
    using from = cuda::std::numeric_limits<computed<From>>;
    return to::digits >= from::digits && (to::is_signed || !from::is_signed) && (is_real<To> || !is_real<From>);
  } else {
    return false;
  }
}

} // namespace detail
GPUKIT_END_NAMESPACE
