// Numbers measured for a reduction and a transform in one pass.
#pragma once

#include <gpukit/detail/core/config.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail::tuning {

/// For rows that threads hold. Small blocks pack an SM best. A block of the largest size is better than a cluster of
/// two. [rows]
inline constexpr int least_held_threads = 128;
inline constexpr int most_held_threads = 512;
inline constexpr int held_cluster_threads = 256;
inline constexpr int held_threads_on_sm = 1024;

/// A team is the smallest that leaves each thread at most the first of these many bytes to hold. In a large team,
/// a thread holds up to the second, and beyond that it reads part of its share again. [rows; long rows]
inline constexpr int held_bytes_each = 176;
inline constexpr int most_held_bytes_each = 256;

/// The warps of a cluster each leave a state in one block's shared memory, which larger states would crowd.
inline constexpr int most_row_shares = 64;
inline constexpr int most_cluster_state_bytes = 128;

/// Fewer lanes side by side would use less than 64 bytes of each access to memory. [rows, 128]
inline constexpr int least_held_lanes = 4;

/// Rows with fewer bytes of input go through tiles, where their ends cost nothing extra. [short rows]
inline constexpr index_t least_held_row_bytes = 176;

/// For tiles of whole results. A tile may outgrow the first size, up to the second, to keep a result whole or its runs
/// a cache line long. [short rows; columns; blocks]
inline constexpr int fused_tile_bytes = 32 << 10;
inline constexpr int most_fused_tile_bytes = 96 << 10;
inline constexpr int fused_vector_bytes = 16;

/// Few large tiles fit on an SM, so they get more threads. [columns of 256]
inline constexpr int fused_tile_threads = 128;
inline constexpr int most_fused_tile_threads = 256;
inline constexpr int large_fused_tile_bytes = 48 << 10;

/// Of two or three elements each. [short rows]
inline constexpr int fused_results_together = 4;

/// A tile whose runs are shorter than this is slower than two passes. [columns]
inline constexpr int least_fused_run_bytes = 64;

} // namespace detail::tuning
GPUKIT_END_NAMESPACE
