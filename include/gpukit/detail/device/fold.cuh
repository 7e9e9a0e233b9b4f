// The steps of every reduction kernel: a thread folds its share of a walk, and the last block folds the blocks.
#pragma once

#include <gpukit/block.cuh>
#include <gpukit/detail/device/batches.cuh>
#include <gpukit/detail/operators/reduction.cuh>
#include <gpukit/detail/runtime/launch.cuh>
#include <gpukit/detail/runtime/scratch.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Shared memory for each thread: its workspace, and its part of the state that its warp hands on.
template <class Reduction>
inline constexpr int shared_bytes_each =
    8 * Reduction::workspace_words + ceil_div(sizeof(typename Reduction::state), warp_size);

/// The threads that a block may have for this reduction.
template <class Reduction>
constexpr int threads_for(int wanted) {
  constexpr int fit = (default_shared_bytes - 2048) / shared_bytes_each<Reduction> / warp_size * warp_size;
  static_assert(fit > 0, "this reduction's state and workspace are more than a warp can have in shared memory");
  const int threads = Reduction::ordered ? ceil_div(wanted, warp_size) * warp_size : wanted; // order goes by warps
  return threads <= fit ? threads : ceil_power_of_two(fit + 1) / 2;
}

/// For launch bounds: enough threads on an SM to hide the memory's latency, unless large states would then spill.
template <class Policy, class Reduction>
inline constexpr int least_blocks_on_sm =
    blocks_making(sizeof(typename Reduction::state) <= 16 ? 768 : 0, Policy::threads);

/// A block's dynamic shared memory starts with its threads' workspace.
template <int Threads>
__device__ workspace my_workspace() {
  return {dynamic_shared_memory<std::uint64_t>() + threadIdx.x, Threads};
}

template <class T, int Threads, class Reduction>
__device__ T* after_workspace() {
  return reinterpret_cast<T*>(dynamic_shared_memory<std::uint64_t>() + Threads * Reduction::workspace_words);
}

/// The consumer that takes each vector into `running`.
template <int IndexOperand, class Reduction>
__device__ auto taking_into(typename Reduction::running& running, const Reduction& reduction) {
  return [&](const auto& elements, const auto& at, int) {
    constexpr int n = cuda::std::remove_cvref_t<decltype(at)>::size;
    running =
        reduction.take_tile(running, with_indices<n>(elements, at.offset(IndexOperand, 1), at.step(IndexOperand, 1)));
  };
}

/// For an operator that does not commute: the lanes of a warp fold the vectors [first, last) into the first lane.
/// Neighbouring lanes read neighbouring vectors, so they merge after every one.
template <int Unroll, int IndexOperand, class Reduction, class Source, class Locate>
__device__ auto fold_in_order(typename Reduction::state state, const Reduction& reduction, const Source& source,
                              Locate locate, index_t first, index_t last, int lanes, workspace words) {
  constexpr int unroll = sizeof(state) <= 32 ? Unroll : 1;
  // Warps that hold several teams must leave the loop together, because of the shuffles.
  for (; __any_sync(all_lanes, first < last); first += lanes * unroll) {
    uninitialized<decltype(state)> states[unroll];
#pragma unroll
    for (auto& s : states) ::new (&s.value) auto(reduction.identity());
    take_batch<unroll, lead_operand>(source, first + (threadIdx.x & (lanes - 1)), lanes, last, locate,
                                     [&](const auto& elements, const auto& at, int i) {
                                       auto running = reduction.start(words);
                                       taking_into<IndexOperand>(running, reduction)(elements, at, i);
                                       states[i].value = reduction.settle(running);
                                     });
#pragma unroll
    for (const auto& s : states) state = reduction.merge(state, fold_lanes(s.value, merging(reduction), lanes));
  }
  return state;
}

/// One thread's state for its share of a walk. Merged by team and then by lane, the team_place's states give the whole.
template <int Unroll, int IndexOperand, class Reduction, class Source, class Walk>
__device__ typename Reduction::state fold_walk(const Reduction& reduction, const Source& source, const Walk& walk,
                                               team_place me, workspace words) {
  if constexpr (Reduction::ordered) {
    const auto vector = [&](index_t i) { return walk.vector(i); };
    const auto element = [&](index_t i) { return walk.element(i); };
    // Each warp takes one stretch of the vectors. The first warp starts with the head, and the last ends with the tail.
    const int lanes = smaller(me.members, warp_size);
    const index_t warps = me.teams * (me.members / lanes);
    const index_t warp = me.team * (me.members / lanes) + me.member / lanes;
    const auto stretch = [&](index_t count, index_t which) {
      return smaller(ceil_div(count, warps * lanes * Unroll) * lanes * Unroll * which, count);
    };
    const bool has_vectors = walk.vectors > 0;
    const index_t head = warp == 0 && has_vectors ? walk.leading() : 0;
    const index_t tail = warp == warps - 1 ? walk.leading() : walk.loose;
    auto state = reduction.identity();
    state = fold_in_order<1, IndexOperand>(state, reduction, source, element, 0, head, lanes, words);
    state = fold_in_order<Unroll, IndexOperand>(state, reduction, source, vector, stretch(walk.vectors, warp),
                                                stretch(walk.vectors, warp + 1), lanes, words);
    state = fold_in_order<Walk::loose_unroll, IndexOperand>(
        state, reduction, source, element, has_vectors ? tail : stretch(walk.loose, warp),
        has_vectors ? walk.loose : stretch(walk.loose, warp + 1), lanes, words);
    return me.member % lanes == 0 ? state : reduction.identity();
  } else {
    auto running = reduction.start(words);
    for_each_in_walk<Unroll, lead_operand>(source, walk, me, taking_into<IndexOperand>(running, reduction));
    return reduction.settle(running);
  }
}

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
  constexpr int together = sizeof(State) <= 16 ? 4 : 1; // loads in flight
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

/// Merges `count` states, in order, into thread 0.
template <int Threads, class Reduction, class State>
__device__ State collect_by_block(const Reduction& reduction, const State* states, int count) {
  const int each = (count + Threads - 1) / Threads;
  const int first = threadIdx.x * each;
  return fold_block<Threads>(collect(reduction, states, 1, first, smaller(first + each, count)), merging(reduction));
}

/// Folds the states in thread 0 of several blocks, in block order, into thread 0 of the block for which it is true.
template <int Threads, class Reduction, class State>
__device__ bool finish_ordered(const Reduction& reduction, State& state, int block, int blocks, unsigned* ticket,
                               State* states) {
  if (threadIdx.x == 0) states[block] = state;
  if (!arrives_last(ticket, blocks)) return false;
  state = collect_by_block<Threads>(reduction, states, blocks);
  return true;
}

template <class Out, class Reduction>
__device__ void write_result(void* out, const Reduction& reduction, const typename Reduction::state& state) {
  result_store<Out>{}(static_cast<Out*>(out), detail::convert<Out>(reduction.result(state)));
}

/// Calls work(block) for this block's share of a plan's blocks: one, unless the policy limits the grid.
template <class Policy, class Work>
__device__ void for_each_block(index_t blocks, Work work) {
  if constexpr (Policy::max_blocks == 0) {
    work(blockIdx.x);
  } else {
    for (index_t block = blockIdx.x; block < blocks; block += gridDim.x) {
      work(static_cast<int>(block));
      __syncthreads();
    }
  }
}

} // namespace detail
GPUKIT_END_NAMESPACE
