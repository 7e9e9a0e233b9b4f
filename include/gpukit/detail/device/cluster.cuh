// The blocks of a cluster run at once and reach each other's shared memory. A single block is a cluster too, on any
// GPU.
#pragma once

#include <gpukit/detail/core/config.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// All threads of the cluster call each of the barriers.
struct cluster {
  int blocks;

  /// The two halves of a barrier that must come before a block touches another, which may not have started yet.
  __device__ void announce_start() const {
#if __CUDA_ARCH__ >= 900
    if (blocks > 1) __cluster_barrier_arrive_relaxed();
#endif
  }
  __device__ void await_start() const {
#if __CUDA_ARCH__ >= 900
    if (blocks > 1) __cluster_barrier_wait();
#endif
  }

  __device__ void synchronize() const {
#if __CUDA_ARCH__ >= 900
    if (blocks > 1) {
      __cluster_barrier_arrive();
      __cluster_barrier_wait();
      return;
    }
#endif
    __syncthreads();
  }

  /// The same place in the shared memory of another block.
  template <class T>
  __device__ T* in_block(T* mine, [[maybe_unused]] int block) const {
#if __CUDA_ARCH__ >= 900
    if (blocks > 1) return static_cast<T*>(__cluster_map_shared_rank(mine, block));
#endif
    return mine;
  }
};

} // namespace detail
GPUKIT_END_NAMESPACE
