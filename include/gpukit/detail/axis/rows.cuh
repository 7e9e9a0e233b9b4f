// Along axes, straight from memory: some lanes of a warp, a block or several blocks walk each result's elements.
// It takes any problem, and is the fast way when those elements lie in long runs.
#pragma once

#include <gpukit/detail/axis/problem.cuh>
#include <gpukit/detail/device/fold.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <int N, int Arrays, int KeptRank, int ReducedRank>
struct rows_plan {
  using problem = axis_problem<Arrays>;
  using walk_type = row_walk<N, problem::operands, ReducedRank>;

  walk_type walk;
  axis_counter<problem::operands, KeptRank> origins;
  index_t results;
  int lane_bits;       ///< 2^lane_bits threads share a result: at most a warp, or else the block
  divisor<int> splits; ///< blocks that share a result
  index_t blocks;

  rows_plan(const problem& p, bool in_order, const block_budget& budget)
      : walk(plan_row_walk<N, ReducedRank>(p.reduced, p.arrays, Arrays, in_order, p.kept)), origins(p.kept),
        results(p.kept.size()) {
    const index_t batches =
        larger(ceil_div(walk.vectors, budget.unroll), ceil_div(walk.loose, walk_type::loose_unroll));
    // A warp for each row merges less than a block, but takes several waves to even out.
    const index_t warp_waves = results * warp_size / (index_t{budget.resident_blocks()} * budget.threads);
    const bool takes_block =
        batches > (warp_waves >= 3 ? 4 * budget.threads : 2 * (warp_waves >= 1 ? budget.threads : warp_size));
    const index_t lanes =
        takes_block ? budget.threads : smaller<index_t>(ceil_power_of_two(batches / 2 + 1), warp_size);
    lane_bits = __builtin_ctzll(lanes);
    splits = divisor<int>(
        takes_block ? choose_splits(results, batches / (4 * budget.threads), budget.state_bytes, budget) : 1);
    blocks = ceil_div(results, budget.threads / lanes) * splits.value();
  }
};

/// A walk, moved to one result's elements.
template <class Walk, int Operands>
struct moved_walk {
  static constexpr int loose_unroll = Walk::loose_unroll;

  const Walk& walk;
  offsets<Operands> origin;
  index_t vectors;
  index_t loose;

  [[nodiscard]] __device__ index_t leading() const { return smaller(walk.leading(origin), loose); }
  [[nodiscard]] __device__ auto vector(index_t i) const { return walk.vector(i, origin); }
  [[nodiscard]] __device__ auto element(index_t i) const { return walk.element(i, origin); }
};

template <class Policy, class Out, class Reduction, class Source, class Plan>
GPUKIT_HIDDEN __global__ void __launch_bounds__(Policy::threads, least_blocks_on_sm<Policy, Reduction>)
    reduce_rows_kernel(const __grid_constant__ Reduction reduction, const __grid_constant__ Source source,
                       const __grid_constant__ Plan plan, scratch memory, char* out) {
  wait_for_previous_kernel();
  using problem = typename Plan::problem;
  constexpr int threads = Policy::threads;
  const int lanes = 1 << plan.lane_bits;
  const int splits = plan.splits.value();
  const auto place_of = [&](int block) {
    const auto [group, split] = plan.splits.divide(block);
    const index_t result = index_t{group} * (threads >> plan.lane_bits) + (threadIdx.x >> plan.lane_bits);
    return cuda::std::pair(result, team_place{static_cast<int>(threadIdx.x) & (lanes - 1), lanes, split, splits});
  };
  for_each_block<Policy>(plan.blocks, [&](int block) {
    const auto [mine, me] = place_of(block);
    const bool exists = mine < plan.results; // lanes past the end still take part in shuffles
    const moved_walk<typename Plan::walk_type, problem::operands> walk{
        plan.walk, plan.origins(mine), exists ? plan.walk.vectors : 0, exists ? plan.walk.loose : 0};
    auto state =
        fold_walk<Policy::unroll, problem::place_operand>(reduction, source, walk, me, my_workspace<threads>());

    const auto [result, again] = place_of(opaque(block)); // not worth registers all through the loops
    bool is_final = result < plan.results && again.member == 0;
    if (lanes < threads) {
      state = fold_lanes(state, merging(reduction), lanes);
    } else {
      state = fold_block<threads>(state, merging(reduction));
      if (splits > 1) {
        auto* states = memory.data<decltype(state)>() + result * splits;
        is_final &= finish_ordered<threads>(reduction, state, again.team, splits, memory.tickets + result, states);
      }
    }
    if (is_final) write_result<Out>(out + plan.origins(result).of[problem::out_operand], reduction, state);
  });
}

} // namespace detail
GPUKIT_END_NAMESPACE
