// Reduces and transforms a tile that has whole results. Threads share it as for a reduction along axes, and each then
// goes along its own lines a second time.
#pragma once

#include <gpukit/detail/axis/tile_folder.cuh>
#include <gpukit/detail/fused/rows_plan.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// How a tile of whole results is shared out. It follows from one result alone, so that a result's bits do not depend
/// on how many others there are.
struct whole_results {
  index_t bytes_each = 0; ///< of one result's elements, in all arrays
  index_t results;        ///< that a tile should have, or 0 if none fits

  template <int Arrays>
  whole_results(const axis_problem<Arrays>& p, int room) {
    int narrowest = INT32_MAX;
    for (int a = 0; a < Arrays; ++a) {
      if (p.arrays[a].is_broadcast) continue;
      bytes_each += p.arrays[a].element_bytes * p.reduced.size();
      narrowest = smaller(narrowest, p.arrays[a].element_bytes);
    }
    // Where results lie side by side, a tile takes enough of them for long runs.
    const index_t for_runs = p.is_columns() ? ceil_div(cache_line_bytes, narrowest) : 1;
    results = smaller(larger(tuning::fused_tile_bytes / bytes_each, for_runs),
                      smaller(tuning::most_fused_tile_bytes, room) / bytes_each);
  }

  [[nodiscard]] bool is_large() const { return results * bytes_each > tuning::large_fused_tile_bytes; }
};

/// False if a result does not fit in `room` bytes, or if the runs would be too short.
template <int Arrays, int Rank>
bool plan_whole_results(const axis_problem<Arrays>& p, const whole_results& wanted, const block_budget& budget,
                        int room, tiled_fold_plan<Arrays, Rank>& plan) {
  if (wanted.results == 0) return false;
  const index_t bytes_each = wanted.bytes_each;
  const int members = ceil_power_of_two(ceil_div(budget.threads, wanted.results));
  const tiled_fold_planner<Arrays, Rank> planner(p, budget);
  const index_t most_results = members == 1 ? planner.any_number : budget.threads / members;
  // Teams limit a tile by its results, and otherwise bytes do. It is halved while padding overfills it, down to one
  // result.
  int bytes = members == 1 ? tile_bytes_for(p.kept.size() * bytes_each,
                                            larger<int>(tuning::fused_tile_bytes, budget.threads * bytes_each))
                           : room;
  for (; bytes > bytes_each / 2; bytes /= 2) {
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

/// From each member's state to the result of its team's loop, which one thread computes. `shared` has room for a state
/// and a result for each thread. The whole block calls it.
template <class Reduction, class Folder, class Plan>
__device__ auto meet_in_teams(const Reduction& reduction, const Folder& folder, const Plan& plan,
                              const typename Reduction::state& mine, int start, int shared) {
  using result = typename Reduction::result_type;
  const team_states<Reduction, Plan> teams{reduction, plan, shared_pointer<typename Reduction::state>(shared)};
  auto* const results = reinterpret_cast<result*>(teams.states + blockDim.x);
  teams.leave(mine, false);
  merge_table(reduction, teams.table(), plan.loops.value(), plan.merge_bits, [&](int each, const auto& merged) {
    typename Plan::place at;
    if (folder.locate(each, at)) copy_into(results + each, reduction.result(merged));
  });
  __syncthreads();
  return results[start];
}

/// One thread's work on a tile.
template <class Reduction, class Target, class Second, class Folder, class Plan>
struct fused_tile_work {
  using place = typename Plan::place;
  using result = typename Reduction::result_type;

  const Reduction& reduction;
  const Target& target;
  const Second& second;
  const Folder& folder;
  const Plan& plan;
  int member;
  typename Folder::member_lines lines = folder.lines_of(member);

  /// For a result of its own, or its share of a team's. A thread without either still comes to the teams' barriers.
  __device__ void take_one(const place (&at)[1], int start, bool has_work, workspace words, int meeting) const {
    uninitialized<typename Reduction::running> mine[1];
    folder.start(mine, words);
    if (has_work) folder.fold(mine, at, lines);
    const auto state = reduction.settle(mine[0].value);
    uninitialized<result> found[1];
    copy_into<result>(found, plan.members == 1 ? reduction.result(state)
                                               : meet_in_teams(reduction, folder, plan, state, start, meeting));
    if (has_work && member == 0) second.write(at[0].own, found[0].value);
    if (has_work) transform(at, found);
  }

  /// For results of very few elements, which then share the cost of the loops.
  template <int Count>
  __device__ void take_several(const place (&at)[Count], int count) const {
    uninitialized<typename Reduction::running> states[Count];
    folder.start(states, {});
    folder.fold(states, at, lines);
    uninitialized<result> found[Count];
#pragma unroll
    for (int r = 0; r < Count; ++r) {
      copy_into<result>(found + r, r == 0 || r < count ? reduction.result(reduction.settle(states[r].value))
                                                       : found[larger(r - 1, 0)].value);
      second.write(at[r].own, found[r].value);
    }
    transform(at, found);
  }

  template <int Count>
  __device__ void transform(const place (&at)[Count], const uninitialized<result> (&found)[Count]) const {
    folder.template for_each_vector<false>(at, lines, [&](int r, const auto& elements, const auto& cursor, index_t) {
      second.transform(target, elements, cursor, found[r].value);
    });
  }
};

/// A block may have fewer threads than the policy allows.
template <class Policy, class Reduction, class Source, class Second, class Plan>
GPUKIT_HIDDEN __global__ void __launch_bounds__(Policy::threads, least_blocks_on_sm<Policy, Reduction>)
    fused_tiled_kernel(const __grid_constant__ Plan plan, const __grid_constant__ Reduction reduction,
                       const __grid_constant__ Source source, const __grid_constant__ Second second) {
  wait_for_previous_kernel();
  using folder_type = tile_folder<Policy::unroll, Reduction, Source, Plan>;
  using work_type = fused_tile_work<Reduction, decltype(source.target), Second, folder_type, Plan>;
  const int threads = blockDim.x;
  const int shared = shared_start() + Policy::threads * Reduction::workspace_bytes;

  for_each_block<Policy>(plan.grid.tiles, [&](int block) {
    const auto tile = plan.grid.place(block);
    receive_tile<Source>(plan, tile, threads, shared);
    const folder_type folder(reduction, source, plan, tile, shared);

    // With teams, each thread has exactly one turn in these loops.
#pragma unroll 1
    for (int slot = threadIdx.x; slot < larger(plan.loops.value(), threads); slot += threads) {
      const auto [member, start] = plan.members == 1 ? divisor<int>::division{0, slot} : plan.loops.divide(slot);
      typename Plan::place at[1]{};
      const bool has_work = member < plan.members && folder.locate(start, at[0]);
      if (!has_work && plan.members == 1) continue;
      const work_type work{reduction, source.target, second, folder, plan, member};
      if constexpr (folder_type::takes_several) {
        // Lines too short for vectors give the same bits either way.
        if (plan.has_short_lines && plan.line.extent < smaller(Policy::unroll, folder_type::short_vector)) {
          folder.template for_each_batch<tuning::fused_results_together>(
              at[0], [&](const auto& places, int count) { work.take_several(places, count); });
          continue;
        }
      }
#pragma unroll 1
      do {
        work.take_one(at, start, has_work, my_workspace<Policy::threads>(), shared + plan.shared_bytes);
        at[0].advance(plan.loop_step, 1);
      } while (has_work && folder.has(at[0]));
    }
    send_tile<Source>(plan, tile, threads, shared);
  });
}

} // namespace detail
GPUKIT_END_NAMESPACE
