// The last step of every reduction kernel: the blocks that share a result, its splits, merge their states. None waits
// for another. Each leaves its state in scratch and draws a ticket, and the one that draws the last goes on.
#pragma once

#include <gpukit/detail/device/atomic.cuh>
#include <gpukit/detail/device/fold.cuh>
#include <gpukit/detail/runtime/scratch.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Whether this block is the last of `blocks` to arrive; if so, it sees what the others wrote before they came.
/// Only thread 0's writes count, unless a barrier comes first. The ticket wraps to zero, ready for the next launch.
__device__ inline bool arrives_last(unsigned* ticket, unsigned blocks) { // NOLINT(readability-non-const-parameter)
  unsigned earlier = 0;
  if (threadIdx.x == 0) {
    asm volatile("atom.acq_rel.gpu.inc.u32 %0, [%1], %2;" : "=r"(earlier) : "l"(ticket), "r"(blocks - 1) : "memory");
  }
  return __syncthreads_or(static_cast<int>(earlier == blocks - 1)) != 0;
}

/// Merges the states [first, last) of those that lie `spacing` apart.
template <class Reduction, class State>
__device__ State collect(const Reduction& reduction, const State* states, int spacing, int first, int last) {
  if (first >= last) return reduction.identity();
  State state = states[first * spacing];
  constexpr int together = sizeof(State) <= tuning::small_state_bytes ? tuning::states_in_flight : 1;
#pragma unroll 1
  for (int next = first + 1; next < last; next += together) {
    uninitialized<State> loads[together];
#pragma unroll
    for (int i = 0; i < together; ++i) ::new (&loads[i].value) State(states[smaller(next + i, last - 1) * spacing]);
#pragma unroll
    for (int i = 0; i < together; ++i) state = next + i < last ? reduction.merge(state, loads[i].value) : state;
  }
  return state;
}

/// Merges this thread's stretch of `count` states. Folded in thread order, the block's then give the whole.
template <int Threads, class Reduction, class State>
__device__ State collect_share(const Reduction& reduction, const State* states, int count) {
  const int each = (count + Threads - 1) / Threads;
  const int first = threadIdx.x * each;
  return collect(reduction, states, 1, first, smaller(first + each, count));
}

/// Several states for each of some results: state i of result r is states[r * result_pitch + i * state_pitch].
template <class State>
struct state_table {
  const State* states;
  int result_pitch;
  int state_pitch;
  int count; ///< for each result
};

/// Calls emit(result, state) once for each result, with its states merged in order. Takes whole warps.
template <class Reduction, class State, class Emit>
__device__ void merge_table(const Reduction& reduction, state_table<State> table, int results, int lane_bits,
                            Emit emit) {
  const int lanes = 1 << lane_bits;
  const int lane = threadIdx.x & (lanes - 1);
  const int each = (table.count + lanes - 1) >> lane_bits;
#pragma unroll 1
  for (int first = 0; first < results; first += blockDim.x >> lane_bits) {
    const int result = first + (threadIdx.x >> lane_bits);
    const State mine = collect(reduction, table.states + result * table.result_pitch, table.state_pitch, lane * each,
                               result < results ? smaller((lane + 1) * each, table.count) : 0);
    const State state = fold_lanes(mine, merging(reduction), lanes);
    if (result < results && lane == 0) emit(result, state);
  }
}

template <class Out, class Result>
__device__ void store_result(void* out, const Result& result) {
  result_store<Out>{}(static_cast<Out*>(out), detail::convert<Out>(result));
}

template <class Out, class Reduction>
__device__ void write_result(void* out, const Reduction& reduction, const typename Reduction::state& state) {
  store_result<Out>(out, reduction.result(state));
}

/// A block's place among those that share some results.
struct split_place {
  int first_block; ///< of those blocks, in the numbering of all that use the scratch
  int split;
  int splits;
  int results;
  int first_ticket = first_block;
};

/// Merges the splits in order, up a tree in which 2^fan_in_bits siblings meet at each level. For 6 splits and 4
/// siblings:
///
///     level 0    0 1 2 3   4 5      The last of each group to arrive merges it, leaves the states in the
///     level 1    0         4        place of the group's first, and draws a ticket for the next level.
///
/// merge(table, destination) merges a table, which is first the block's own. It leaves the states at `destination`,
/// or, if that is null, writes the results.
template <class State, class Merge>
__device__ void finish_splits(state_table<State> table, split_place me, int fan_in_bits, scratch memory, Merge merge) {
  const auto states_of = [&](int split) { return memory.data<State>() + (me.first_block + split) * me.results; };
  for (int level = 0;; ++level) {
    const int span_bits = level * fan_in_bits; // the table stands for this many splits
    const bool is_whole = (me.splits - 1) >> span_bits == 0;
    merge(table, is_whole ? nullptr : states_of(me.split));
    if (is_whole) return;
    me.split &= -(1 << (span_bits + fan_in_bits));
    const int siblings = smaller(1 << fan_in_bits, ((me.splits - me.split - 1) >> span_bits) + 1);
    if (siblings > 1 && !arrives_last(memory.tickets + me.first_ticket + me.split + level, siblings)) return;
    table = {states_of(me.split), 1, me.results << span_bits, siblings};
  }
}

/// Merges a block's table and then those of the other splits, and calls write(result, state) for each of `results`.
template <class Reduction, class State, class Write>
__device__ void finish_table(const Reduction& reduction, state_table<State> own, int results, int lane_bits,
                             split_place me, scratch memory, Write write) {
  const auto merge = [&](const state_table<State>& table, State* destination) {
    merge_table(reduction, table, results, lane_bits, [&](int result, const State& merged) {
      if (destination != nullptr) return copy_into<State>(destination + result, merged);
      write(result, merged);
    });
    if (destination != nullptr) __syncthreads();
  };
  finish_splits(own, me, tuning::lane_fan_in_bits + lane_bits, memory, merge);
}

/// For blocks that share one result, of which each thread has a state. The last block merges all the others' at once,
/// and its thread 0 calls write(state).
template <int Threads, class Reduction, class State, class Write>
__device__ void finish_one_result(const Reduction& reduction, State state, split_place me, scratch memory,
                                  Write write) {
  constexpr int all_at_once = 16;
  finish_splits<State>({}, me, all_at_once, memory, [&](const state_table<State>& table, State* destination) {
    if (table.count > 0) state = collect_share<Threads>(reduction, table.states, table.count);
    state = fold_block<Threads>(state, merging(reduction));
    if (threadIdx.x != 0) return;
    if (destination == nullptr) return write(state);
    *destination = state;
  });
}

/// Each block of the grid merges its state into one in scratch, and the last gets the total and returns true. Scratch
/// must be zero between launches, so that state is stored XOR the identity.
template <class Reduction, class State>
__device__ bool finish_atomic(const Reduction& reduction, State& state, scratch memory) {
  using word = word_t<smaller<int>(sizeof(State), 4)>;
  using bits = cuda::std::conditional_t<sizeof(State) == 8, std::uint64_t, word>;
  const auto identity = from_bits<bits>(reduction.identity());
  const auto to_state = [=](bits b) { return from_bits<State>(static_cast<bits>(b ^ identity)); };
  const auto to_bits = [=](const State& s) { return static_cast<bits>(from_bits<bits>(s) ^ identity); };
  auto* shared = reinterpret_cast<bits*>(memory.tickets + 2);
  if (threadIdx.x == 0) {
    bool added = false;
    if constexpr (Reduction::merges_by_plus) {
      added = identity == 0;
      if (added) combine_atomically(reinterpret_cast<State*>(shared), state, plus{});
    }
    const auto merge = [&](bits a, bits b) { return to_bits(reduction.merge(to_state(a), to_state(b))); };
    if (!added) combine_atomically(shared, to_bits(state), merge);
  }
  if (!arrives_last(memory.tickets, gridDim.x)) return false;
  if (threadIdx.x == 0) {
    state = to_state(*shared);
    *shared = 0;
  }
  return true;
}

} // namespace detail
GPUKIT_END_NAMESPACE
