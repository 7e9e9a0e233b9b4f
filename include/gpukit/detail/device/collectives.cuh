// Folds of one value from each lane of a warp, or from each thread of a block.
#pragma once

#include <gpukit/detail/device/vector.cuh>
#include <gpukit/detail/tuning/reduce.cuh>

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

/// Folds each run of `lanes` lanes, a power of two, into its first lane, in lane order. The lanes of a run are
/// `spacing` apart. The whole warp calls it.
template <class T, class Combine>
__device__ T fold_lanes(T x, Combine combine, int lanes, int spacing = 1) {
  if (lanes <= 1) return x;
#pragma unroll sizeof(T) <= tuning::unrolled_state_bytes ? 5 : 1
  for (int step = 0; step < 5; ++step) {
    x = combine(x, shuffle(x, [=](unsigned word) { return __shfl_down_sync(all_lanes, word, spacing << step); }));
    if (2 << step >= lanes) break; // clang does not unroll the loop if this comes first
  }
  return x;
}

/// Folds the first `lanes` lanes of a warp, any number, into lane 0. Only those lanes call it.
template <class T, class Combine>
__device__ T fold_first_lanes(T x, Combine combine, int lanes) {
  const int lane = thread_rank() % warp_size;
  const unsigned mask = all_lanes >> (warp_size - lanes);
#pragma unroll sizeof(T) <= tuning::unrolled_state_bytes ? 5 : 1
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

} // namespace detail
GPUKIT_END_NAMESPACE
