// Along axes, straight from memory: some lanes of a warp, a block or several blocks walk each result's elements.
// It takes any problem, and is the fast way when those elements lie in long runs.
#pragma once

#include <gpukit/detail/axis/problem.cuh>
#include <gpukit/detail/axis/splits.cuh>
#include <gpukit/detail/device/finish.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <int N, int Arrays, int KeptRank, int ReducedRank>
struct rows_plan {
  using problem = axis_problem<Arrays>;
  using walk_type = row_walk<N, problem::operands, ReducedRank>;

  walk_type walk;
  axis_counter<problem::operands, KeptRank> origins;
  index_t results;
  int member_bits;     ///< 2^member_bits threads share a result: at most a warp, or else the block
  divisor<int> splits; ///< blocks that share a result
  index_t blocks;

  rows_plan(const problem& p, const block_budget& budget)
      : walk(plan_row_walk<N, ReducedRank>(p.reduced, p.arrays, Arrays, p.needed.order, p.kept)), origins(p.kept),
        results(p.kept.size()) {
    const auto [of_vectors, of_loose] = count_batches(walk, {1, budget.unroll});
    const index_t batches = larger(of_vectors, of_loose);
    const index_t waves = results * warp_size / (index_t{budget.wave()} * budget.threads); // if each result had a warp
    const bool takes_block =
        batches > tuning::warp_row_batches[waves < tuning::waves_to_even_out ? smaller<index_t>(waves, 1) : 2];
    const index_t members = takes_block ? budget.threads : smaller<index_t>(floor_power_of_two(batches), warp_size);
    member_bits = __builtin_ctzll(members);
    splits = divisor<int>(takes_block ? choose_splits(results, batches / (tuning::batches_for_split * budget.threads),
                                                      budget.state_bytes, budget)
                                      : 1);
    blocks = ceil_div(results, budget.threads / members) * splits.value();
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

/// For launch bounds. Left alone, the compiler takes two registers too many for one more block.
template <class Policy, class Reduction, class Source>
inline constexpr int least_row_blocks =
    sizeof(typename Reduction::running) <= tuning::lean_state_bytes && Source::traits.arrays == 1 && !Reduction::ordered
        ? blocks_making(tuning::lean_sm_threads, Policy::threads)
        : least_blocks_on_sm<Policy, Reduction>;

template <class Policy, class Out, class Reduction, class Source, class Plan>
GPUKIT_HIDDEN __global__ void __launch_bounds__(Policy::threads, (least_row_blocks<Policy, Reduction, Source>))
    reduce_rows_kernel(const __grid_constant__ Reduction reduction, const __grid_constant__ Source source,
                       const __grid_constant__ Plan plan, scratch memory, char* out) {
  wait_for_previous_kernel();
  using problem = typename Plan::problem;
  constexpr int threads = Policy::threads;
  const int members = 1 << plan.member_bits;
  const int splits = plan.splits.value();
  const auto place_of = [&](int block) {
    const auto [group, split] = plan.splits.divide(block);
    const index_t result = index_t{group} * (threads >> plan.member_bits) + (threadIdx.x >> plan.member_bits);
    return cuda::std::pair(result, team_place{static_cast<int>(threadIdx.x) & (members - 1), members, split, splits});
  };
  for_each_block<Policy>(plan.blocks, [&](int block) {
    // Each thread folds its share of one result's elements. Threads past the last result still take part in shuffles.
    const auto [mine, me] = place_of(block);
    const bool exists = mine < plan.results;
    const moved_walk<typename Plan::walk_type, problem::operands> walk{
        plan.walk, plan.origins(mine), exists ? plan.walk.vectors : 0, exists ? plan.walk.loose : 0};
    auto state =
        fold_walk<Policy::unroll, problem::reduced_index_operand>(reduction, source, walk, me, my_workspace<threads>());

    // The team merges. Its place is found anew, which is cheaper than keeping registers for it through the fold.
    const auto place = place_of(opaque(block));
    const auto write = [&](const auto& total) {
      write_result<Out>(out + plan.origins(place.first).of[problem::out_operand], reduction, total);
    };
    if (members < threads) {
      state = fold_lanes(state, merging(reduction), members);
      if (place.first < plan.results && place.second.member == 0) write(state);
    } else {
      const int split = static_cast<int>(place.second.team);
      finish_one_result<threads>(reduction, state, {opaque(block) - split, split, splits, 1}, memory, write);
    }
  });
}

} // namespace detail
GPUKIT_END_NAMESPACE
