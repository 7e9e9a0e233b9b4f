// Numbers measured for segments.
#pragma once

#include <gpukit/detail/core/config.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail::tuning {

/// Warps that each work alone hide one another's waits, so kernels give up registers to have this many on an SM.
/// [segments]
inline constexpr int lone_warps_on_sm = 24;

/// Segments leave registers for this many, unless the reduction keeps indices. [segments, 8 equal]
inline constexpr int segment_warps_on_sm = 28;

/// For each lane, where a column is read by wide accesses. [segments]
inline constexpr int segment_bytes_in_flight = 64;

/// Where it is gathered, the rows of a vector and the vectors of a batch. [segments of rows]
inline constexpr int gathered_rows = 8;
inline constexpr int gathered_vectors = 1;

/// A group folds a piece alone if it has at most this many vectors more than twice the batch's mean. From a mean of the
/// second number on, it is this many in all, since teams then read longer runs. [segments, power law; 0 to 300]
inline constexpr int lone_piece_vectors = 4;
inline constexpr int lone_mean_vectors = 20;

/// A team grows for as long as each member still has this many vectors. [segments, 0 to 2000]
inline constexpr int member_vectors = 4;

/// It also grows while the longest piece would have it wait for memory this often. [sparse product]
inline constexpr int too_many_member_waits = 16;

/// A batch is asked into the cache if it has at most this many bytes, about a warp's share of the L1 cache. Asking for
/// the next batch too pushes out more than it gains. [segments, 0 to 100]
inline constexpr int most_asked_bytes = 10 << 10;

/// Each takes a shared word of every lane. More would take that memory from the L1 cache.
inline constexpr int requests_under_way = 8;

/// The shortest stretch, in vectors for each lane, so that small calls still have many warps. [small segments]
inline constexpr int least_stretch_vectors = 2;

/// A segment takes less time whole than split if the warp waits for memory at most this often. [small segments]
inline constexpr int whole_segment_waits = 4;

} // namespace detail::tuning
GPUKIT_END_NAMESPACE
