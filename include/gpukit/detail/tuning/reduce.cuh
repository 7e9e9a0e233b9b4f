// Numbers measured for reductions, whole and along axes.
#pragma once

#include <gpukit/detail/core/config.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail::tuning {

/// A strided walk takes more registers, which smaller blocks share out better. [policy sweep/sum; strided whole]
inline constexpr int contiguous_reduce_threads = 512;
inline constexpr int reduce_threads = 256;

/// For each thread. This hides the memory's latency, even where registers halve the threads on an SM. [policy sweep]
inline constexpr int reduce_bytes_in_flight = 64;
/// With any more, the indices of 8-byte elements in a strided walk spill. [strided whole, argmax]
inline constexpr int indexed_bytes_in_flight = 48;
/// A workspace is costly to settle, so fewer threads take more each. [exact sum]
inline constexpr int workspace_bytes_in_flight = 128;

/// Threads on an SM that hide the latency. Kernels give up registers to reach this, if their states are small.
/// [strided whole; columns of N x k]
inline constexpr int busy_sm_threads = 768;
inline constexpr int small_state_bytes = 16;

/// Loops over larger states are not unrolled, since that would only add code and spills. [exact sum, small]
inline constexpr int unrolled_state_bytes = 32;

/// Loads of small states that are in flight while blocks' states are merged. [sum, any size, graph clock]
inline constexpr int states_in_flight = 4;

/// A split must have this many batches for each thread to repay its part in the finish. [row sums, small]
inline constexpr int batches_for_split = 4;
/// Results that leave this many times more blocks idle than busy are split into exactly one wave. [rows of N x k]
inline constexpr int idle_factor_for_one_wave = 8;

/// A warp for each row merges less than a block does, but takes several waves to even out. These are the most batches
/// that a row may have, for a warp to take it: with under one wave of warps, under three, and more. [row sums, small]
inline constexpr int warp_row_batches[] = {64, 512, 1024};
inline constexpr int waves_to_even_out = 3;

/// A thread keeps a state for each of its columns, so it takes few, and many rows at once. [columns of N x k]
constexpr int columns_in_registers(int element_bytes, int state_bytes) {
  if (state_bytes > 32) return 1;
  if (state_bytes > 16 && element_bytes > 1) return 2;
  return state_bytes > 8 || element_bytes > 1 ? 4 : 8;
}
inline constexpr int most_rows_in_batch = 16;

/// Threads that share columns leave states to merge, so each takes at least two batches of rows. They share columns to
/// make four waves of blocks, or where each still has 256 narrow or 48 wide elements. [middle axis]
inline constexpr int batches_for_phase = 2;
inline constexpr int column_waves = 4;
constexpr int rows_for_phase(int element_bytes) { return element_bytes < 4 ? 256 : 48; }

/// A few reduced runs of this many bytes are better walked as rows than as columns. [channels of NCHW]
inline constexpr int long_run_bytes = 256;
inline constexpr int few_runs = 16;

/// In a finish with many results, each lane merges 2^3 states at a level of the tree. [columns of N x k]
inline constexpr int lane_fan_in_bits = 3;

} // namespace detail::tuning
GPUKIT_END_NAMESPACE
