// The vectors that gpukit's reductions are made of, for your own kernels.
#pragma once

#ifndef __CUDACC__
#include <gpukit/detail/core/needs_cuda.cuh>
#else

#include <gpukit/detail/device/atomic.cuh>
#include <gpukit/detail/device/collectives.cuh>
#include <gpukit/policy.cuh>
#include <gpukit/sources.cuh>

GPUKIT_BEGIN_NAMESPACE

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
  detail::combine_atomically(target, x, combine);
}

GPUKIT_END_NAMESPACE

#endif
