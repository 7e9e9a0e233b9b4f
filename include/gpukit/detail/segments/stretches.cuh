// What the kernels for unequal segments and for many arrays have in common. The work lies along one path, and each
// block, which is a single warp, takes an equal stretch of it. A result that lies in several stretches is split:
//
//     results     [ a ][ b ][       c        ][ d ]
//     stretches   [    0    |    1    |    2     ]      Stretches 1 and 2 are the splits of c.
#pragma once

#include <gpukit/detail/device/finish.cuh>
#include <gpukit/detail/segments/path.cuh>
#include <gpukit/detail/tuning/segments.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// For launch bounds. Large states get none, since they would spill; beside a second axis, so would half as large.
template <class Reduction, int Rank = 1>
constexpr int least_warps_on_sm(int wanted = tuning::lone_warps_on_sm) {
  if (Rank * sizeof(typename Reduction::state) > tuning::small_state_bytes) return 1;
#if __CUDA_ARCH__ == 800 || __CUDA_ARCH__ == 900 || __CUDA_ARCH__ == 1000
  return wanted;
#else
  return blocks_making(wanted * warp_size, warp_size);
#endif
}

/// The base-2 logarithm, rounded down; -1 for 0.
__device__ inline int top_bit(int n) { return 31 - __clz(n); }

/// The tickets that stretches leave to their kernel's own use.
inline constexpr int spare_tickets = 4;

/// A stretch may have a part of a split result at each of its ends.
constexpr index_t stretch_scratch_bytes(index_t results, index_t state_bytes) { return 2 * results * state_bytes; }

/// As many as there are tickets and scratch for.
constexpr int most_stretches(index_t scratch_bytes_each) {
  return smaller<index_t>(scratch_tickets - spare_tickets, most_scratch_bytes / scratch_bytes_each);
}

/// Merges the states that the stretches in `range` have for `results` results, and calls write(result, state) for each
/// in the last to arrive. A lane brings the state of result `mine`, if that is not negative.
template <class Reduction, class State, class Write>
__device__ void finish_stretches(const Reduction& reduction, const State& state, int mine, int results, int stretch,
                                 stretch_range range, scratch memory, Write write) {
  // The next split result starts no earlier than this one's last stretch, so twice the first keeps their states apart.
  const split_place me{2 * range.first, stretch - range.first, range.last - range.first + 1, results,
                       spare_tickets + range.first};
  const int lane_bits = top_bit(warp_size / results);
  finish_splits<State>({}, me, tuning::lane_fan_in_bits + lane_bits, memory,
                       [&](const state_table<State>& table, State* destination) {
                         const auto emit = [&](int result, const State& merged) {
                           if (destination == nullptr) return write(result, merged);
                           copy_into<State>(destination + result, merged);
                         };
                         if (table.count > 0) merge_table(reduction, table, results, lane_bits, emit);
                         if (table.count == 0 && mine >= 0) emit(mine, state);
                         __syncthreads();
                       });
}

} // namespace detail
GPUKIT_END_NAMESPACE
