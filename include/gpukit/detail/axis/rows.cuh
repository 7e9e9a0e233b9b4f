// Along axes, straight from memory: some lanes of a warp, a block or several blocks walk each result's elements.
// It takes any problem, and is the fast way when those elements lie in long runs.
#pragma once

#include <gpukit/detail/axis/problem.cuh>
#include <gpukit/detail/reduce/fold.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <int N, int Arrays, int Rank>
struct rows_plan {
  using problem = axis_problem<Arrays>;
  using walk_type = strided_walk<N, problem::operands, Rank>;

  walk_type walk;
  axis_counter<problem::operands, Rank> origins;
  index_t results;
  int lane_bits;           ///< 2^lane_bits threads share a result: at most a warp, or else the block
  divisor<index_t> splits; ///< blocks that share a result
  index_t blocks;

  rows_plan(const problem& p, bool in_order, const block_budget& budget)
      : walk(plan_strided_walk<N, Rank>(p.reduced, p.arrays, Arrays, in_order, p.kept)), origins(p.kept),
        results(p.kept.size()) {
    const index_t batches = larger(ceil_div(walk.tiles, budget.unroll), ceil_div(walk.loose, walk_type::loose_unroll));
    const bool warps_fill_gpu = results * warp_size >= index_t{budget.resident_blocks} * budget.threads;
    const bool takes_block = batches > (warps_fill_gpu ? 4 * budget.threads : 2 * warp_size);
    const index_t lanes =
        takes_block ? budget.threads : smaller<index_t>(ceil_power_of_two(batches / 2 + 1), warp_size);
    lane_bits = __builtin_ctzll(lanes);
    splits = divisor<index_t>(
        takes_block ? choose_splits(results, batches / (2 * budget.threads), budget.state_bytes, budget) : 1);
    blocks = ceil_div(results, budget.threads / lanes) * splits.value();
  }
};

/// A walk, moved to one result's elements.
template <class Walk, int Operands>
struct moved_walk {
  static constexpr int loose_unroll = Walk::loose_unroll;

  const Walk& walk;
  offsets<Operands> origin;
  index_t tiles;
  index_t loose;

  [[nodiscard]] __device__ index_t leading() const { return smaller(walk.leading(origin), loose); }
  [[nodiscard]] __device__ auto tile(index_t i) const { return walk.tile(i, origin); }
  [[nodiscard]] __device__ auto element(index_t i) const { return walk.element(i, origin); }
};

template <class Policy, class Out, class Reduction, class Source, class Plan>
GPUKIT_HIDDEN __global__ void __launch_bounds__(Policy::threads)
    reduce_rows_kernel(const __grid_constant__ Reduction reduction, const __grid_constant__ Source source,
                       const __grid_constant__ Plan plan, scratch memory, char* out) {
  wait_for_previous_kernel();
  using problem = typename Plan::problem;
  constexpr int threads = Policy::threads;
  const int lanes = 1 << plan.lane_bits;
  const int splits = static_cast<int>(plan.splits.value());
  for (index_t block = blockIdx.x; block < plan.blocks; block += gridDim.x) {
    const auto [group, split] = plan.splits.divide(block);
    const index_t result = group * (threads >> plan.lane_bits) + (threadIdx.x >> plan.lane_bits);
    const bool exists = result < plan.results; // lanes past the end still take part in shuffles
    const moved_walk<typename Plan::walk_type, problem::operands> walk{
        plan.walk, plan.origins(result), exists ? plan.walk.tiles : 0, exists ? plan.walk.loose : 0};
    const crew me{static_cast<int>(threadIdx.x) & (lanes - 1), lanes, split, splits};

    auto state =
        fold_walk<Policy::unroll, problem::place_operand>(reduction, source, walk, me, my_workspace<threads>());
    bool is_final = exists && me.lane == 0;
    if (lanes < threads) {
      state = fold_lanes(state, merging(reduction), lanes);
    } else {
      if (block != blockIdx.x) __syncthreads();
      state = fold_block<threads>(state, merging(reduction));
      if (splits > 1) {
        auto* states = memory.data<decltype(state)>() + result * splits;
        is_final &= finish_ordered<threads>(reduction, state, split, splits, memory.tickets + result, states);
      }
    }
    if (is_final)
      *reinterpret_cast<Out*>(out + walk.origin.of[problem::out_operand]) = convert<Out>(reduction.result(state));
  }
}

} // namespace detail
GPUKIT_END_NAMESPACE
