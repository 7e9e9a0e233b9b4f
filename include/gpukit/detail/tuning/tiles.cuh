// Numbers measured for tiles in shared memory, and for the choice to use them.
#pragma once

#include <gpukit/detail/core/config.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail::tuning {

/// Few threads with long loops spend less on finding their places. An SM has registers for eight such blocks, which
/// small tiles allow; shared memory holds six of the largest. [transpose odd; policy sweep/transpose]
inline constexpr int tile_threads = 128;
inline constexpr int tile_threads_on_sm = 1024;

/// The elements of a tile, in all arrays together. Small calls get smaller tiles, so that there are enough for every
/// SM. [transpose small; transpose aligned]
inline constexpr int tile_bytes = 32 << 10;
inline constexpr int least_tile_bytes = 8 << 10;
inline constexpr int wanted_tiles = 512;

/// A tile that padding and halos swell beyond this would leave an SM fewer than six, and gives way to a smaller one.
/// [permute random, 1 byte]
inline constexpr int tile_room_bytes = 37 << 10;
inline constexpr int smaller_tile_bytes = 24 << 10;

/// While a tile is this many times too small, its sides double twice at once, which saves the host time.
inline constexpr int far_below_tile = 32;

/// Elements that a thread fetches from shared memory at once. [transpose aligned, 1 byte]
inline constexpr int staged_unroll = 8;

/// How much more a short run costs in an input than in an output. [transpose aligned]
inline constexpr float input_run_weight = 1.1F;

/// Loading this many bytes of a broadcast again for each tile costs as much as one more run. [broadcast]
inline constexpr float broadcast_bytes_per_run = 512;

/// Runs of at most this many words are copied by words, and longer ones by aligned chunks. [strided transpose, 3 in 4]
inline constexpr int short_run_words = 8;
inline constexpr int short_runs_in_flight = 8;

/// The bytes of shared memory that even the shortest run is taken to need, with its gap. [strided transpose, 3 in 4]
inline constexpr int least_run_room = 4;

/// Chunks that a thread moves in one turn of its loop. One along a run costs half as much. [transpose odd]
inline constexpr int chunks_along_run = 4;
inline constexpr int chunks_across_runs = 2;
inline constexpr int gain_along_run = 2;

/// From this size on, a call takes long enough to repay a search for the fewest bank conflicts. [transpose odd]
inline constexpr index_t bytes_for_bank_search = 32 << 20;

/// Lanes side by side along the axis that threads loop over. Four of them by eight across suit a transpose.
inline constexpr int usual_loop_lanes = 4;

/// In elements: starting a loop, and finding its first place. A thread may take a few loops, to even them out.
inline constexpr int loop_cost = 2;
inline constexpr int place_cost = 6;
inline constexpr int most_rounds = 4;

/// Doubling a tile's shared memory costs as much as this many more passes over the banks for each element.
inline constexpr float padding_cost = 2;

/// A loop shorter than this gets a second one around it, to share the cost of finding its place. [permute random]
inline constexpr int short_loop = 16;

/// Fewer elements than this take less time in any order than a tile takes to plan. [transpose small]
inline constexpr index_t elements_for_tiles = 1 << 12;

/// Rows go straight from memory to memory if they have this many bytes in every array, or the second number if
/// some of their elements are loose. [broadcasts; permute random]
inline constexpr index_t direct_row_bytes = 192;
inline constexpr index_t direct_loose_row_bytes = 512;

/// Each run of an output that starts within a sector needs a halo, so its runs gain this much more from length.
/// [transpose odd]
inline constexpr float misaligned_output_weight = 2;

/// Tiles that lie at most this far apart in the grid still find each other's sectors in the cache. [permute random]
inline constexpr index_t tiles_within_cache = 512;

} // namespace detail::tuning
GPUKIT_END_NAMESPACE
