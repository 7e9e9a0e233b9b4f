// Numbers measured for launches and streamed calls. Each gives its reason and, in brackets, the benchmark that shows
// it. All tuning is from an H100.
#pragma once

#include <gpukit/detail/core/config.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail::tuning {

/// Starting a kernel early pays only in a run of launches on one stream. [add, any size, stream clock]
inline constexpr int launches_before_early_start = 8;

/// A call that waits watches for its result this long, and then sleeps, which costs some microseconds more.
/// [sum, any size, host clock]
inline constexpr int watch_microseconds = 1000;

/// A streamed call that needs at most this much of the GPU leaves it for the next. [streamed, small]
inline constexpr index_t kept_stream_bytes = 32 << 20;

/// One core copies at a fraction of the link's speed, so pageable arrays take many workers with chunks that fit in the
/// CPU's cache. With nothing to copy, a few large chunks keep the link full. [streamed sum]
inline constexpr index_t pageable_workers = 10;
inline constexpr index_t pageable_chunk_bytes = 4 << 20;
inline constexpr index_t pinned_workers = 3;
inline constexpr index_t pinned_chunk_bytes = 32 << 20;

/// Small arrays get chunks up to four times smaller, or there would be too few to overlap. [streamed add, drawn sizes]
inline constexpr index_t wanted_chunks = 12;
inline constexpr index_t most_chunk_shrinkage = 4;

} // namespace detail::tuning
GPUKIT_END_NAMESPACE
