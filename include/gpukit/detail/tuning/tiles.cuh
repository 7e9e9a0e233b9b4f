// Numbers measured for tiles in shared memory, and for the choice to use them.
#pragma once

#include <gpukit/detail/core/config.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail::tuning {

inline constexpr int tile_threads = 256;
inline constexpr int tile_threads_on_sm = 1280;

/// The elements of a tile, in all arrays together. Small calls get smaller tiles, so that there are enough for every
/// SM. [transpose small; transpose aligned]
inline constexpr int tile_bytes = 32 << 10;
inline constexpr int least_tile_bytes = 8 << 10;
inline constexpr int wanted_tiles = 512;

/// Elements that a thread fetches from shared memory at once. [transpose aligned, 1 byte]
inline constexpr int staged_unroll = 8;

/// How much more a short run costs in an input than in an output. [transpose aligned]
inline constexpr float input_run_weight = 1.1F;

/// Loading this many bytes of a broadcast again for each tile costs as much as one more run. [broadcast]
inline constexpr float broadcast_bytes_per_run = 512;

/// Runs of at most this many words are copied by words, and longer ones by aligned chunks. [strided transpose, 3 in 4]
inline constexpr int short_run_words = 4;
inline constexpr int short_runs_in_flight = 4;

/// From this size on, a call takes long enough to repay a search for the fewest bank conflicts. [transpose odd]
inline constexpr index_t bytes_for_bank_search = 32 << 20;

/// Lanes side by side along the axis that threads loop over. Four of them by eight across suit a transpose.
inline constexpr int usual_loop_lanes = 4;

/// In passes over the banks for each element: finding a thread's place, and doubling a tile's shared memory.
inline constexpr float place_cost = 10;
inline constexpr float padding_cost = 2;

/// A loop shorter than this gets a second one around it, to share the cost of finding its place. [permute random]
inline constexpr int short_loop = 16;

/// Rows go straight from memory to memory if they have this many bytes in every array, and at most one element in this
/// many is loose. [strided add; broadcast]
inline constexpr index_t direct_row_bytes = 256;
inline constexpr index_t elements_per_loose = 16;

inline constexpr int use_halo = 1;
inline constexpr int grid_order = 0;
inline constexpr int force_route = 0;

} // namespace detail::tuning
GPUKIT_END_NAMESPACE
