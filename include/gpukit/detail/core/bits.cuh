// Values as plain bytes.
#pragma once

#include <gpukit/detail/core/config.cuh>

#include <cstring>
#include <new>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// The type that moves 1, 2, 4, 8 or 16 bytes in one access.
template <int Bytes>
using word_t = cuda::std::conditional_t<
    (Bytes < 4), cuda::std::conditional_t<Bytes == 1, std::uint8_t, std::uint16_t>,
    cuda::std::conditional_t<Bytes == 4, std::uint32_t, cuda::std::conditional_t<Bytes == 8, uint2, uint4>>>;

/// Room for a T that need not have a default constructor.
template <class T>
union uninitialized {
  T value;
  __host__ __device__ uninitialized() {} // NOLINT(modernize-use-equals-default): a default would be deleted
};

/// For a T that need not be assignable. As C++20, nvcc cannot parse this placement new inside a generic lambda.
template <class T>
__device__ void copy_into(void* address, const T& value) {
  ::new (address) T(value);
}

/// Unlike cuda::std::bit_cast, this takes types with no default constructor and sources that are longer.
template <class To, class From>
__host__ __device__ To from_bits(From from) { // a reference into memory would be read byte by byte
  static_assert(sizeof(To) <= sizeof(From));
  uninitialized<To> to;
  memcpy(static_cast<void*>(&to.value), static_cast<const void*>(&from), sizeof(To));
  return to.value;
}

/// The same value, but the compiler must compute it as written, and can carry nothing it knows of it past here.
template <class Integer>
__host__ __device__ Integer opaque(Integer value) {
#ifdef __CUDA_ARCH__
  if constexpr (sizeof(Integer) == 4) asm volatile("" : "+r"(value));
  if constexpr (sizeof(Integer) == 8) asm volatile("" : "+l"(value));
#endif
  return value;
}

} // namespace detail
GPUKIT_END_NAMESPACE
