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

/// Rows of one array, with a state of at most this many bytes, leave registers for more threads. [drawn axes]
inline constexpr int lean_state_bytes = 8;
inline constexpr int lean_sm_threads = 1024;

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

/// The costs that choose a kernel along axes, in bytes that memory could have moved instead. [drawn axes; N x k]
inline constexpr float restart_cost = 96;           ///< for a result that goes straight to registers
inline constexpr float merge_cost = 6;              ///< and for each byte of its state
inline constexpr float column_restart_share = 0.5F; ///< of those, for a column
inline constexpr float gap_cost = 0.5F;             ///< for a byte between two rows of columns
inline constexpr float loose_cost = 4;              ///< for a loose element of a row
inline constexpr int loose_for_sector = 32;         ///< loose elements that cost as much as one with a sector to itself
inline constexpr int loose_for_run = 3;             ///< loose elements that cost as much as starting a run
inline constexpr float staging_cost = 0.07F;        ///< for a byte that goes through shared memory
inline constexpr float run_cost = 4;           ///< for a run with gaps around it, there; at most 1 for each element
inline constexpr float tile_start_cost = 4e6F; ///< for planning tiles, and their longer way

/// The threads for the tile of a reduction, and its shared memory with the padding: five fit on an SM.
/// [rows of N x k; drawn axes]
inline constexpr int fold_threads = 128;
inline constexpr int fold_room_bytes = 43 << 10;
constexpr int fold_tile_bytes(int room) { return room * 3 / 4; } ///< the rest is for the padding

/// Columns and tiles keep a state for each thread in shared memory. With larger ones, too few threads would fit.
inline constexpr int most_shared_state_bytes = 512;

/// A thread takes this many bytes of a line at once, in at most 16 elements. A line of fewer than two such vectors
/// gives way to a longer axis. [rows of N x k, argmax]
inline constexpr int fold_vector_bytes = 32;
inline constexpr int most_fold_vector = 16;
inline constexpr int vectors_in_line = 2;

/// With lines of fewer elements than this, a thread takes several results at once.
/// [rows of N x k, k = 2 and 3; pooling]
inline constexpr int short_line = 12;
inline constexpr int short_results_worth_taking = 2; ///< its loop must have more than this many
template <class State>
inline constexpr int short_results_together = sizeof(State) <= 2 ? 8 : 4;

/// A sector that is partly written is also read, so it costs as much as this many. [drawn axes]
inline constexpr float partial_write_cost = 2;

/// With this many bytes read for each result, the order in which results are written no longer matters. [drawn axes]
inline constexpr index_t bytes_to_outweigh_result = 256;

/// Whole views go through tiles from this size on, if their order is against memory's. In order, inner axes go first
/// if that leaves a state for at least this many elements. [whole views]
inline constexpr index_t elements_for_whole_tiles = 1 << 14;
inline constexpr index_t elements_for_own_state = 16;

/// In a finish with many results, each lane merges 2^3 states at a level of the tree. [columns of N x k]
inline constexpr int lane_fan_in_bits = 3;

} // namespace detail::tuning
GPUKIT_END_NAMESPACE
