// Numbers measured for concats.
#pragma once

#include <gpukit/detail/core/config.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail::tuning {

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
