// The first step of every reduction kernel: each thread folds its share of a walk into a state.
#pragma once

#include <gpukit/detail/device/batches.cuh>
#include <gpukit/detail/device/collectives.cuh>
#include <gpukit/detail/device/workspace.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <class Reduction>
__device__ auto merging(const Reduction& reduction) {
  using state = typename Reduction::state;
  return [&](const state& a, const state& b) { return reduction.merge(a, b); };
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
  constexpr int unroll = sizeof(state) <= tuning::unrolled_state_bytes ? Unroll : 1;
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

} // namespace detail
GPUKIT_END_NAMESPACE
