// Along axes, through shared memory. tiled_plan.cuh shows how threads share a tile.
#pragma once

#include <gpukit/detail/axis/tile_folder.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// For results of so few elements that a thread takes several at once.
template <class Out, class Reduction, class Folder, class Place>
__device__ void reduce_short_lines(const Reduction& reduction, const Folder& folder, const Place& first,
                                   const typename Folder::member_lines& lines) {
  constexpr int together = tuning::short_results_together<typename Reduction::running>;
  folder.template for_each_batch<together>(first, [&](const auto& results, int count) {
    uninitialized<typename Reduction::running> states[together];
    folder.start(states, {});
    folder.fold(states, results, lines);
#pragma unroll
    for (int r = 0; r < together; ++r) {
      if (r == 0 || r < count)
        write_result<Out>(global_pointer<Out>(results[r].own), reduction, reduction.settle(states[r].value));
    }
  });
}

/// Merges the teams, then the splits, and writes the results.
template <class Out, class Teams, class Folder>
__device__ void finish_tiles(const Teams& teams, const Folder& folder, split_place me, scratch memory) {
  const auto write = [&](int result, const typename Teams::state& merged) {
    decltype(teams.plan.back) at;
    if (folder.locate(result, at)) write_result<Out>(global_pointer<Out>(at.own), teams.reduction, merged);
  };
  finish_table(teams.reduction, teams.table(), me.results, teams.plan.merge_bits, me, memory, write);
}

/// Takes one tile into the state of a thread's result. A thread with whole results writes each, and starts the next.
template <int Threads, class Out, class Reduction, class Folder, class Plan, class Running>
__device__ void fold_tile(const Reduction& reduction, const Folder& folder, const Plan& plan, Running (&mine)[1],
                          bool writes) {
#pragma unroll 1
  for (int slot = threadIdx.x; slot < plan.loops.value() * plan.members; slot += Threads) {
    const auto [member, start] = plan.members == 1 ? divisor<int>::division{0, slot} : plan.loops.divide(slot);
    typename Plan::place at[1];
    if (!folder.locate(start, at[0])) continue;
    const auto lines = folder.lines_of(member);
    if constexpr (Folder::takes_several) {
      if (plan.has_short_lines) {
        reduce_short_lines<Out>(reduction, folder, at[0], lines);
        continue;
      }
    }
#pragma unroll 1
    for (; folder.has(at[0]); at[0].advance(plan.loop_step, 1)) {
      folder.fold(mine, at, lines);
      if (!writes) return;
      write_result<Out>(global_pointer<Out>(at[0].own), reduction, reduction.settle(mine[0].value));
      mine[0].value = reduction.start(my_workspace<Threads>());
    }
  }
}

template <class Policy, class Out, class Reduction, class Source, class Plan>
GPUKIT_HIDDEN __global__ void __launch_bounds__(Policy::threads, least_blocks_on_sm<Policy, Reduction>)
    reduce_tiled_kernel(const __grid_constant__ Plan plan, const __grid_constant__ Reduction reduction,
                        const __grid_constant__ Source source, scratch memory) {
  wait_for_previous_kernel();
  constexpr int threads = Policy::threads;
  using state = typename Reduction::state;
  using folder = tile_folder<Policy::unroll, Reduction, Source, Plan>;
  const int shared = shared_start() + threads * Reduction::workspace_bytes;
  const team_states<Reduction, Plan> teams{reduction, plan, shared_pointer<state>(shared + plan.shared_bytes)};

  for_each_block<Policy>(plan.splits * plan.kept_tiles.value(), [&](int block) {
    const auto [split, kept] = plan.kept_tiles.divide(block);
    const int first = kept * plan.reduced_tiles + split * plan.tiles_each;
    const int last = smaller(first + plan.tiles_each, (kept + 1) * plan.reduced_tiles) - 1;
    uninitialized<typename Reduction::running> mine[1];
    ::new (&mine[0].value) auto(reduction.start(my_workspace<threads>()));
#pragma unroll 1
    for (int number = first; number <= last; ++number) {
      // The tile arrives, and each thread folds its lines.
      const auto tile = plan.grid.place(number);
      receive_tile<Source>(plan, tile, threads, shared);
      const folder on_tile(reduction, source, plan, tile, shared);
      fold_tile<threads, Out>(reduction, on_tile, plan, mine, number == last && plan.is_solo());
      send_tile<Source>(plan, tile, threads, shared);

      // Teams merge after the last tile; or, to keep the elements in order, after each.
      const bool merges_each = Reduction::ordered && plan.members > 1;
      if (!plan.is_solo() && (number == last || merges_each))
        teams.leave(reduction.settle(mine[0].value), merges_each && number > first);
      if (number == last) break;
      if (merges_each) {
        teams.merge_into_first();
        mine[0].value = reduction.start(my_workspace<threads>());
      }
      __syncthreads();
    }
    if (plan.is_solo()) return;
    const folder on_results(reduction, source, plan, plan.grid.place(last), shared);
    finish_tiles<Out>(teams, on_results, {kept * plan.splits, split, plan.splits, plan.loops.value()}, memory);
  });
}

} // namespace detail
GPUKIT_END_NAMESPACE
