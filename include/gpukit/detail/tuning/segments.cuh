// Numbers measured for segments and for concats.
#pragma once

#include <gpukit/detail/core/config.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail::tuning {

/// Warps that each work alone hide one another's waits, so kernels give up registers to have this many on an SM.
/// [segments]
inline constexpr int lone_warps_on_sm = 24;

/// Vectors of a tile for each lane. Shared memory holds as many such tiles as an SM has warps. [segments]
inline constexpr int segment_tile_vectors = 8;

/// For each lane, while a tile is loaded by wide accesses; and, in strips of loose elements, while it is gathered.
/// [segments; segments of rows]
inline constexpr int segment_bytes_in_flight = 128;
inline constexpr int segment_gather_strips = 2;

/// One lane folds a piece of up to this many vectors. Longer ones would keep the other lanes waiting. [segments]
inline constexpr int lone_piece_vectors = 16;

/// Offsets are asked into the cache this many segments ahead. [segments, mostly empty]
inline constexpr int offsets_ahead = 512;

/// A stretch takes at least this share of a tile. Smaller calls then still have many warps. [small segments]
inline constexpr int stretches_in_tile = 4;

/// Each thread of a transform first looks up its array, so it takes more than it does of a plain one. [concat]
inline constexpr int concat_threads = 256;
inline constexpr int concat_bytes_in_flight = 64;
inline constexpr int each_bytes_in_flight = 128;

/// With many arrays in a zip, one vector of each would not repay the look-up, and their addresses would take so many
/// registers that few threads were left to hide it. [concat, Adam step]
inline constexpr int least_concat_vectors = 4;
inline constexpr int concat_threads_on_sm = 768;

/// With this many, few pages need a search. [concat, 5000 arrays]
inline constexpr int guides_for_array = 4;

} // namespace detail::tuning
GPUKIT_END_NAMESPACE
