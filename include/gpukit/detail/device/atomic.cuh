// Atomic updates by any operator.
#pragma once

#include <gpukit/detail/core/arithmetic.cuh>
#include <gpukit/detail/device/source.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// The type that CUDA's atomics take for a value of this size.
template <class T>
using atomic_word = cuda::std::conditional_t<sizeof(T) == 8, unsigned long long,
                                             cuda::std::conditional_t<sizeof(T) == 4, unsigned, unsigned short>>;

/// Compares bits, so that NaN ends the loop. A single byte is swapped together with its neighbour.
template <class T, class Combine>
__device__ void combine_by_swap(T* target, const T& x, Combine combine) {
  using word = atomic_word<T>;
  const auto misalignment = sizeof(T) == 1 ? reinterpret_cast<std::uintptr_t>(target) % 2 : 0;
  auto* address = reinterpret_cast<word*>(reinterpret_cast<char*>(target) - misalignment);
  const int shift = 8 * misalignment;
  const word others = sizeof(T) == 1 ? 0xFF00 >> shift : 0;
  word seen = *static_cast<volatile word*>(address);
  while (true) {
    const T combined = combine(static_cast<T>(from_bits<stored_as<T>>(static_cast<word>(seen >> shift))), x);
    word wanted = 0;
    memcpy(&wanted, &combined, sizeof(T));
    wanted = (seen & others) | wanted << shift;
    if (wanted == seen) return;
    const word found = atomicCAS(address, seen, wanted);
    if (found == seen) return;
    seen = found;
  }
}

/// A native atomic where that gives the right answer, and otherwise a loop.
template <class T, class Combine>
__device__ void combine_atomically(T* target, T x, Combine combine) {
  using cuda::std::is_same_v;
  constexpr bool is_word = cuda::std::is_integral_v<T> && sizeof(T) >= 4;
  using bits = atomic_word<T>;
  using integer = cuda::std::conditional_t<cuda::std::is_signed_v<T>, cuda::std::make_signed_t<bits>, bits>;

  if constexpr (is_word && is_same_v<Combine, plus>) {
    atomicAdd(reinterpret_cast<bits*>(target), static_cast<bits>(x));
  } else if constexpr (is_word && is_same_v<Combine, minimum>) {
    atomicMin(reinterpret_cast<integer*>(target), static_cast<integer>(x));
  } else if constexpr (is_word && is_same_v<Combine, maximum>) {
    atomicMax(reinterpret_cast<integer*>(target), static_cast<integer>(x));
  } else if constexpr (cuda::std::is_floating_point_v<T> && is_same_v<Combine, plus>) {
    // The native float addition flushes subnormals, which can matter only beside an x that is nearly as small.
    if (is_same_v<T, float> && fabs(x) < 0x1p-100F) {
      combine_by_swap(target, x, combine);
    } else {
      atomicAdd(target, x);
    }
  } else {
    combine_by_swap(target, x, combine);
  }
}

} // namespace detail
GPUKIT_END_NAMESPACE
