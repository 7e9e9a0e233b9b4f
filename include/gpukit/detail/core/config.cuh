// The namespace that all of gpukit lives in, and the few names that every layer uses.
#pragma once

#include <gpukit/version.cuh>

#include <cuda/std/type_traits>
#include <cuda_runtime.h>

#include <cstdint>
#include <cstdio>
#include <cstdlib>

// The linker merges templates, even across shared libraries, so one file could launch another's kernel, built for a
// different GPU, or mean another default stream. Naming the namespace after the build keeps them apart.
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
#define GPUKIT_PREFIX per_thread_v
#else
#define GPUKIT_PREFIX v
#endif
#define GPUKIT_PASTE(prefix, a, b, c, d, e, f, g, h, i, j, k, l, m, n, o, p, ...) \
  prefix##a##_##b##_##c##_sm_##d##e##f##g##h##i##j##k##l##m##n##o##p
#define GPUKIT_BUILD_NAME(...) GPUKIT_PASTE(__VA_ARGS__, , , , , , , , , , , , , )
#define GPUKIT_NAMESPACE \
  GPUKIT_BUILD_NAME(GPUKIT_PREFIX, GPUKIT_VERSION_MAJOR, GPUKIT_VERSION_MINOR, GPUKIT_VERSION_PATCH, __CUDA_ARCH_LIST__)

// For kernels and whatever holds state: each shared library may have its own copy of the CUDA runtime.
#define GPUKIT_HIDDEN __attribute__((visibility("hidden")))

// For host code that reports an error or runs once. It compiles faster so, and stays out of the way of warm calls.
#define GPUKIT_RARE __attribute__((cold, noinline))

#define GPUKIT_PRAGMA(text) _Pragma(#text)
#ifdef __NVCC__
#define GPUKIT_NVCC_PRAGMA(text) _Pragma(#text)
#else
#define GPUKIT_NVCC_PRAGMA(text)
#endif

// Compilers warn where hidden code meets a caller's type, and about attributes on the host stubs that nvcc makes.
// clang-format off
#define GPUKIT_BEGIN_NAMESPACE                                                             \
  GPUKIT_PRAGMA(GCC diagnostic push) GPUKIT_PRAGMA(GCC diagnostic ignored "-Wattributes") \
  GPUKIT_NVCC_PRAGMA(nv_diagnostic push) GPUKIT_NVCC_PRAGMA(nv_diag_suppress 1407)        \
  namespace gpukit { inline namespace GPUKIT_NAMESPACE {
#define GPUKIT_END_NAMESPACE }} GPUKIT_NVCC_PRAGMA(nv_diagnostic pop) GPUKIT_PRAGMA(GCC diagnostic pop)
// clang-format on

// #pragma unroll, for code that the host compiles too.
#ifdef __CUDA_ARCH__
#define GPUKIT_UNROLL(count) GPUKIT_PRAGMA(unroll count)
#else
#define GPUKIT_UNROLL(count)
#endif

GPUKIT_BEGIN_NAMESPACE
namespace detail {

using index_t = std::int64_t;

inline constexpr int warp_size = 32;
inline constexpr int widest_access = 16; // bytes in one load or store
inline constexpr int sector_bytes = 32;  // the unit in which the GPU writes memory
inline constexpr int cache_line_bytes = 128;
inline constexpr int max_rank = 16;
inline constexpr int default_shared_bytes = 48 * 1024; // what a block may have without asking for more

template <class T>
__host__ __device__ constexpr T smaller(T a, T b) {
  return b < a ? b : a;
}

template <class T>
__host__ __device__ constexpr T larger(T a, T b) {
  return a < b ? b : a;
}

__host__ __device__ constexpr index_t ceil_div(index_t n, index_t d) { return (n + d - 1) / d; }

__host__ __device__ constexpr index_t round_up(index_t n, index_t multiple) { return ceil_div(n, multiple) * multiple; }

__host__ __device__ constexpr index_t magnitude(index_t n) { return n < 0 ? -n : n; }

/// The least power of two that is not below n.
__host__ __device__ constexpr index_t ceil_power_of_two(index_t n) {
  index_t power = 1;
  while (power < n) power *= 2;
  return power;
}

/// The greatest power of two that is not above n, or else 1.
__host__ __device__ constexpr index_t floor_power_of_two(index_t n) { return ceil_power_of_two(n / 2 + 1); }

/// The widest access that divides a positive count of bytes.
__host__ __device__ constexpr int access_dividing(index_t bytes) {
  return static_cast<int>(smaller<index_t>(bytes & -bytes, widest_access));
}

/// Throws the error; or, in a build without exceptions, prints it and aborts.
template <class Error>
[[noreturn]] void report(const Error& error) {
#ifdef __cpp_exceptions
  throw error;
#else
  std::fprintf(stderr, "%s\n", error.what());
  std::abort();
#endif
}

template <class Void, template <class...> class Expression, class... Args>
inline constexpr bool detect = false;
template <template <class...> class Expression, class... Args>
inline constexpr bool detect<cuda::std::void_t<Expression<Args...>>, Expression, Args...> = true;

/// Whether Expression<Args...> compiles.
template <template <class...> class Expression, class... Args>
inline constexpr bool is_valid = detect<void, Expression, Args...>;

template <class T>
using real_part = cuda::std::remove_cvref_t<decltype(cuda::std::declval<T>().imag())>;

/// Known by its members, because <cuda/std/complex> is slow to compile.
template <class T>
inline constexpr bool is_complex = is_valid<real_part, T>;

} // namespace detail
GPUKIT_END_NAMESPACE
