// The vectors that gpukit's reductions are made of, for your own kernels.
#pragma once

#ifndef __CUDACC__
#include <gpukit/detail/core/needs_cuda.cuh>
#else

#include <gpukit/detail/core/arithmetic.cuh>
#include <gpukit/detail/device/vector.cuh>
#include <gpukit/policy.cuh>
#include <gpukit/sources.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

inline constexpr unsigned all_lanes = ~0U;

__device__ inline int thread_rank() { return threadIdx.x + blockDim.x * (threadIdx.y + blockDim.y * threadIdx.z); }

/// Moves a value of any type between lanes, by `shuffle_word` on each of its words.
template <class T, class ShuffleWord>
__device__ T shuffle(const T& x, ShuffleWord shuffle_word) {
  vec<unsigned, ceil_div(sizeof(T), 4)> padded{};
  memcpy(padded.words, &x, sizeof(T));
#pragma unroll
  for (unsigned& word : padded.words) word = shuffle_word(word);
  return from_bits<T>(padded);
}

/// Folds each run of `lanes` lanes, a power of two, into its first lane, in lane order. The whole warp calls it.
template <class T, class Combine>
__device__ T fold_lanes(T x, Combine combine, int lanes) {
  // A state of many words is not worth five copies of this body.
#pragma unroll sizeof(T) <= 32 ? 5 : 1
  for (int step = 0; step < 5; ++step) {
    const int distance = 1 << step;
    if (distance >= lanes) break;
    x = combine(x, shuffle(x, [=](unsigned word) { return __shfl_down_sync(all_lanes, word, distance); }));
  }
  return x;
}

/// Folds the first `lanes` lanes of a warp, any number, into lane 0. Only those lanes call it.
template <class T, class Combine>
__device__ T fold_first_lanes(T x, Combine combine, int lanes) {
  const int lane = thread_rank() % warp_size;
  const unsigned mask = all_lanes >> (warp_size - lanes);
#pragma unroll sizeof(T) <= 32 ? 5 : 1
  for (int step = 0; step < 5; ++step) {
    const int distance = 1 << step;
    if (distance >= lanes) break;
    const int from = smaller(lane + distance, lanes - 1);
    const T next = shuffle(x, [=](unsigned word) { return __shfl_sync(mask, word, from); });
    if (lane + distance < lanes) x = combine(x, next);
  }
  return x;
}

/// A __shared__ variable may have no constructor, not even one that a member of a union brings.
template <class T>
struct alignas(T) bytes_of {
  unsigned char bytes[sizeof(T)];
  __device__ T& value() { return *reinterpret_cast<T*>(bytes); }
};

/// Folds a block into its thread 0, in thread order. A barrier must come between two calls.
template <int Threads, class T, class Combine>
__device__ T fold_block(T x, Combine combine) {
  constexpr int warps = ceil_div(Threads, warp_size);
  constexpr int odd_lanes = Threads % warp_size;
  const int thread = thread_rank();
  if (odd_lanes == 0 || thread < Threads - odd_lanes) {
    x = fold_lanes(x, combine, warp_size);
  } else {
    x = fold_first_lanes(x, combine, larger(odd_lanes, 1));
  }
  if constexpr (warps > 1) {
    __shared__ bytes_of<T> of_warp[warps];
    if (thread % warp_size == 0) of_warp[thread / warp_size].value() = x;
    __syncthreads();
    if constexpr (warps == ceil_power_of_two(warps)) { // a whole warp shuffles in fewer registers
      if (thread < warp_size) x = fold_lanes(of_warp[thread % warps].value(), combine, warps);
    } else if (thread < warps) {
      x = fold_first_lanes(of_warp[thread].value(), combine, warps);
    }
  }
  return x;
}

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

} // namespace detail

/// Combines x over a full warp, in lane order. Every lane gets the result.
template <class T, class Combine>
__device__ T warp_reduce(T x, Combine combine) {
  static_assert(detail::is_plain_data<T>, "gpukit::warp_reduce takes a trivially copyable type");
  return detail::shuffle(detail::fold_lanes(x, combine, detail::warp_size),
                         [](unsigned word) { return __shfl_sync(detail::all_lanes, word, 0); });
}

/// Combines x over a block of exactly Threads threads, in thread order. Every thread calls it and gets the result.
template <int Threads, class T, class Combine>
__device__ T block_reduce(T x, Combine combine) {
  static_assert(Threads >= 1 && Threads <= 1024, "gpukit::block_reduce takes 1 to 1024 threads");
  static_assert(detail::is_plain_data<T>, "gpukit::block_reduce takes a trivially copyable type");
  __shared__ detail::bytes_of<T> total;
  x = detail::fold_block<Threads>(x, combine);
  if constexpr (Threads <= detail::warp_size) __syncthreads(); // a lone warp met no barrier since it last read `total`
  if (detail::thread_rank() == 0) total.value() = x;
  __syncthreads();
  return total.value();
}

/// Atomically replaces *target by combine(*target, x), with relaxed order. `target` is aligned to sizeof(T).
template <class T, class Combine>
__device__ void atomic_combine(T* target, cuda::std::type_identity_t<T> x, Combine combine) {
  static_assert(detail::is_plain_data<T> && sizeof(T) <= 8 && sizeof(T) == detail::access_dividing(sizeof(T)),
                "gpukit::atomic_combine takes a trivially copyable type of 1, 2, 4 or 8 bytes");
  using cuda::std::is_same_v;
  constexpr bool is_word = cuda::std::is_integral_v<T> && sizeof(T) >= 4;
  using bits = detail::atomic_word<T>;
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
      detail::combine_by_swap(target, x, combine);
    } else {
      atomicAdd(target, x);
    }
  } else {
    detail::combine_by_swap(target, x, combine);
  }
}

GPUKIT_END_NAMESPACE

#endif
