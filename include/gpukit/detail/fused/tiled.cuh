// Reduces and transforms a tile that has whole results. Threads share it as for a reduction along axes, and each then
// goes along its own lines a second time.
#pragma once

#include <gpukit/detail/axis/tile_folder.cuh>
#include <gpukit/detail/fused/rows_plan.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// False if a result does not fit in `room` bytes, or if the runs would be too short. A team's size follows from one
/// result alone, so that its bits do not depend on how many others there are.
template <int Arrays, int Rank>
bool plan_whole_results(const axis_problem<Arrays>& p, const block_budget& budget, int room,
                        tiled_fold_plan<Arrays, Rank>& plan) {
  index_t result_bytes = 0;
  for (int a = 0; a < Arrays; ++a)
    result_bytes += p.arrays[a].is_broadcast ? 0 : p.arrays[a].element_bytes * p.reduced.size();
  const int most_bytes = smaller(tuning::most_fused_tile_bytes, room);
  if (result_bytes > most_bytes) return false;

  // Where results lie side by side, a tile takes enough of them for long runs.
  const index_t for_runs = p.is_columns() ? cache_line_bytes / p.arrays[0].element_bytes : 1;
  const index_t results =
      smaller(larger<index_t>(larger(tuning::fused_tile_bytes / result_bytes, for_runs), 1), most_bytes / result_bytes);
  const int members = ceil_power_of_two(smaller<index_t>(ceil_div(budget.threads, results), budget.threads));
  const tiled_fold_planner<Arrays, Rank> planner(p, budget);
  const index_t most_results = members == 1 ? planner.any_number : budget.threads / members;
  int bytes = members == 1 ? tile_bytes_for(p.kept.size() * result_bytes,
                                            larger<int>(tuning::fused_tile_bytes, budget.threads * result_bytes))
                           : room;
  for (; bytes > result_bytes / 2; bytes /= 2) {
    const auto shape = planner.grow_shape(bytes, true, most_results, planner.any_number);
    for (int a = 0; a < Arrays && !has_contiguous_rows(p); ++a) {
      const auto part = shape.measure(a);
      const bool is_cut_short =
          part.next >= 0 && part.runs * part.run_bytes < tuning::least_fused_run_bytes * part.stretches;
      if (is_cut_short && !p.arrays[a].is_broadcast) return false;
    }
    if (planner.lay_out(shape, members, plan, room)) return true;
  }
  return false;
}

/// The shared memory in which teams meet.
template <int Threads, class Reduction>
struct team_results {
  bytes_of<typename Reduction::state> states[Threads];
  bytes_of<typename Reduction::result_type> results[Threads / 2];

  /// From each member's state to the result of its loop, which one thread computes. The whole block calls it.
  template <class Plan, class Exists>
  __device__ auto meet(const Reduction& reduction, const Plan& plan, const typename Reduction::state& mine, int start,
                       Exists exists) {
    const team_states<Reduction, Plan> teams{reduction, plan, &states[0].value()};
    teams.leave(mine, false);
    merge_table(reduction, teams.table(), plan.loops.value(), plan.merge_bits, [&](int each, const auto& merged) {
      if (exists(each)) copy_into(results + each, reduction.result(merged));
    });
    __syncthreads();
    return results[start].value();
  }
};

template <class Policy, class Reduction, class Source, class Second, class Plan>
GPUKIT_HIDDEN __global__ void __launch_bounds__(Policy::threads, least_blocks_on_sm<Policy, Reduction>)
    fused_tiled_kernel(const __grid_constant__ Plan plan, const __grid_constant__ Reduction reduction,
                       const __grid_constant__ Source source, const __grid_constant__ Second second) {
  wait_for_previous_kernel();
  constexpr int threads = Policy::threads;
  using place = typename Plan::place;
  const int shared = shared_start() + 8 * threads * Reduction::workspace_words;
  auto* const teams = shared_pointer<team_results<threads, Reduction>>(shared + plan.shared_bytes);

  for_each_block<Policy>(plan.grid.tiles, [&](int block) {
    const auto tile = plan.grid.place(block);
    receive_tile<Source>(plan, tile, threads, shared);
    const tile_folder<Policy::unroll, Reduction, Source, Plan> folder(reduction, source, plan, tile, shared);
    const auto exists = [&](int start) {
      place at;
      return folder.locate(start, at);
    };

    // With teams, each thread has exactly one turn in these loops, so all of them reach the barriers.
#pragma unroll 1
    for (int slot = threadIdx.x; slot < larger(plan.loops.value(), threads); slot += threads) {
      const auto [member, start] = plan.members == 1 ? divisor<int>::division{0, slot} : plan.loops.divide(slot);
      place at[1];
      const bool has_work = member < plan.members && folder.locate(start, at[0]);
      if (!has_work && plan.members == 1) continue;
#pragma unroll 1
      do {
        uninitialized<typename Reduction::running> mine[1];
        ::new (&mine[0].value) auto(reduction.start(my_workspace<threads>()));
        if (has_work) folder.fold(mine, at, member);
        const auto state = reduction.settle(mine[0].value);
        const auto result =
            plan.members == 1 ? reduction.result(state) : teams->meet(reduction, plan, state, start, exists);
        if (!has_work) break;

        if (member == 0) second.write(at[0].own, result);
        folder.template for_each_vector<false>(at, member, [&](int, const auto& elements, const auto& cursor, index_t) {
          second.transform(source.target, elements, cursor, result);
        });
        at[0].advance(plan.loop_step, 1);
      } while (folder.has(at[0], 1));
    }
    send_tile<Source>(plan, tile, threads, shared);
  });
}

} // namespace detail
GPUKIT_END_NAMESPACE
