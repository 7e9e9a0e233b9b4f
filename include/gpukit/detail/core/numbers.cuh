// What gpukit knows of number types.
#pragma once

#include <gpukit/detail/core/config.cuh>

#include <cuda/std/limits>
#include <cuda_bf16.h>
#include <cuda_fp16.h>

// Only files that use these pay for compiling <cuda_fp8.h>.
struct __nv_fp8_e4m3;
struct __nv_fp8_e5m2;

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <class T, class... Types>
inline constexpr bool is_one_of = (cuda::std::is_same_v<T, Types> || ...);

template <class T>
inline constexpr bool is_half = is_one_of<T, __half, __nv_bfloat16>;

template <class T>
inline constexpr bool is_fp8 = is_one_of<T, __nv_fp8_e4m3, __nv_fp8_e5m2>;

template <class T>
inline constexpr bool is_narrow_real = is_half<T> || is_fp8<T>;

/// GPUs have no long double.
template <class T>
inline constexpr bool is_real = is_narrow_real<T> || is_one_of<T, float, double>;

template <class T>
inline constexpr bool is_number = is_real<T> || cuda::std::is_integral_v<T>;

/// The type that arithmetic on a T is done in.
template <class T>
using computed = cuda::std::conditional_t<is_narrow_real<T>, float, T>;

/// Treats a number that is not complex as one whose imaginary part is zero.
template <class T>
__host__ __device__ auto real_of(const T& x) {
  if constexpr (is_complex<T>) {
    return x.real();
  } else {
    return x;
  }
}

template <class T>
__host__ __device__ auto imag_of(const T& x) {
  if constexpr (is_complex<T>) {
    return x.imag();
  } else {
    return T{};
  }
}

template <class T>
using real_t = decltype(real_of(cuda::std::declval<T>()));

/// Whether every From is also a To.
template <class To, class From>
__host__ __device__ constexpr bool holds_without_loss() {
  if constexpr (cuda::std::is_same_v<To, From>) {
    return true;
  } else if constexpr (is_complex<To>) {
    return holds_without_loss<real_t<To>, real_t<From>>();
  } else if constexpr (is_narrow_real<To>) {
    return is_half<To> && is_number<From> && sizeof(From) == 1;
  } else if constexpr (is_number<To> && is_number<From>) {
    using to = cuda::std::numeric_limits<To>;
    using from = cuda::std::numeric_limits<computed<From>>;
    return to::digits >= from::digits && (to::is_signed || !from::is_signed) && (is_real<To> || !is_real<From>);
  } else {
    return false;
  }
}

template <class T>
using promoted = cuda::std::enable_if_t<is_number<decltype(+cuda::std::declval<T>())>>;

template <class T>
__host__ __device__ auto find_number_behind() {
  if constexpr (is_number<T> || is_complex<T>) {
    return cuda::std::type_identity<T>{};
  } else if constexpr (cuda::std::is_enum_v<T>) {
    return cuda::std::underlying_type<T>{};
  } else if constexpr (is_valid<promoted, T>) {
    return cuda::std::type_identity<decltype(+cuda::std::declval<T>())>{};
  } else if constexpr (cuda::std::is_constructible_v<double, T>) {
    return cuda::std::type_identity<double>{};
  } else {
    return cuda::std::conditional<cuda::std::is_constructible_v<float, T>, float, T>{};
  }
}

/// The number that a T converts to, such as float for another library's half type. Any other T stands for itself.
template <class T>
using number_behind = typename decltype(find_number_behind<T>())::type;

} // namespace detail
GPUKIT_END_NAMESPACE
