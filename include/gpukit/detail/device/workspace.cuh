// The shared memory of a reduction kernel, and the size of block that it allows.
#pragma once

#include <gpukit/detail/core/bits.cuh>
#include <gpukit/detail/runtime/launch.cuh>
#include <gpukit/detail/tuning/reduce.cuh>

GPUKIT_BEGIN_NAMESPACE

/// A thread's own 64-bit words of shared memory. They interleave with other threads', so no two lanes share a bank.
struct workspace {
  std::uint64_t* first;
  int stride;

  __host__ __device__ std::uint64_t& operator[](int i) const {
#ifdef __CUDA_ARCH__
    // The round trip tells the compiler that this is shared memory. __builtin_assume would too, but with it nvcc 13.0
    // drops live code.
    const auto address = detail::opaque(static_cast<unsigned>(__cvta_generic_to_shared(first)));
    return static_cast<std::uint64_t*>(__cvta_shared_to_generic(address))[i * stride];
#else
    return first[i * stride];
#endif
  }
  [[nodiscard]] __host__ __device__ workspace after(int words) const { return {first + words * stride, stride}; }
};

namespace detail {

/// A block's dynamic shared memory starts with its threads' workspace.
template <int Threads>
__device__ workspace my_workspace() {
  return {dynamic_shared_memory<std::uint64_t>() + threadIdx.x, Threads};
}

template <class T, int Threads, class Reduction>
__device__ T* after_workspace() {
  return reinterpret_cast<T*>(dynamic_shared_memory<std::uint64_t>() + Threads * Reduction::workspace_words);
}

/// Shared memory for each thread: its workspace, and its part of the state that its warp hands on.
template <class Reduction>
inline constexpr int shared_bytes_each =
    Reduction::workspace_bytes + ceil_div(sizeof(typename Reduction::state), warp_size);

/// The threads that a block may have for this reduction. A fold in order takes whole warps.
template <class Reduction>
constexpr int threads_for(int wanted) {
  static_assert(shared_bytes_each<Reduction> * warp_size <= block_shared_room,
                "this reduction's state and workspace are more than a warp can have in shared memory");
  return threads_that_fit(Reduction::ordered ? round_up(wanted, warp_size) : wanted, shared_bytes_each<Reduction>);
}

/// For launch bounds. Large states get no bound, since they would spill.
template <class Policy, class Reduction>
inline constexpr int least_blocks_on_sm = blocks_making(
    sizeof(typename Reduction::state) <= tuning::small_state_bytes ? tuning::busy_sm_threads : 0, Policy::threads);

} // namespace detail

GPUKIT_END_NAMESPACE
