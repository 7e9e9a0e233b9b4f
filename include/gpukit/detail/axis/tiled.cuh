// Along axes, through shared memory. tiled_plan.cuh shows how threads share a tile.
#pragma once

#include <gpukit/detail/axis/tiled_plan.cuh>
#include <gpukit/detail/device/finish.cuh>
#include <gpukit/detail/device/staging.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// One thread's work on a tile that has arrived.
template <int Unroll, class Reduction, class Source, class Plan>
class tile_folder {
  using place = typename Plan::place;
  using running = typename Reduction::running;
  static constexpr int along = Plan::along;

public:
  __device__ tile_folder(const Reduction& reduction, const Source& source, const Plan& plan,
                         const tile_place<Plan::problem::operands>& tile, int shared)
      : reduction_(reduction), source_(source), plan_(plan), is_last_(tile.is_last),
        first_index_(tile.origin.of[Plan::problem::reduced_index_operand]),
        origin_{{tile.origin.of[index_operand], {}}, tile.origin.of[Plan::problem::out_operand]} {
#pragma unroll
    for (int a = 0; a < along; ++a) origin_.shared[a] = shared + plan.arrays[a].shared_at(tile.origin.of[1 + a]);
  }

  /// Finds the first element of a loop's first result and its address in the output, and says whether the tile has it.
  __device__ bool locate(int start, place& at) const {
    at = origin_;
    return start < plan_.starts.size(is_last_) && plan_.starts.locate(start, is_last_, at) && has(at, 1);
  }

  /// Whether a loop has this many results from `at` on.
  [[nodiscard]] __device__ bool has(const place& at, int results) const {
    return at.shared[along] + (results - 1) * plan_.loop_step.shared[along] < plan_.loop.extent_at(is_last_);
  }

  /// Takes a member's lines of each of some results, which share the cost of the loops.
  template <int Count>
  __device__ void fold(uninitialized<running> (&states)[Count], const place (&results)[Count], int member) const {
    const int last_line = smaller((member + 1) * plan_.lines_each, plan_.lines.size(is_last_));
#pragma unroll 1
    for (int line = member * plan_.lines_each; line < last_line; ++line) {
      place at{{}, first_index_};
      if (int count = line; !plan_.lines.locate(count, is_last_, at)) continue;
      const int end = smaller(plan_.line.extent_at(is_last_), at.shared[along] + plan_.line_span);
      if constexpr (Count == 1 && Unroll > 1) take_while_there_are<Unroll>(states, results, at, end);
      if constexpr (Count == 1 && Unroll > 4) take_while_there_are<4>(states, results, at, end);
      take_while_there_are<1>(states, results, at, end);
    }
  }

private:
  template <int N, int Count>
  __device__ void take_while_there_are(uninitialized<running> (&states)[Count], const place (&results)[Count],
                                       place& at, int end) const {
    const int step = plan_.step.shared[along];
    // Where it does no harm, a last vector that overlaps the one before is cheaper than several short ones.
    const bool overlaps = Reduction::idempotent && N > 1 && step == 1 && end >= N;
    const int stop = end - (overlaps ? N / 4 : (N - 1) * step);
#pragma unroll 1
    for (; at.shared[along] < stop; at.advance(plan_.step, N)) {
      if (const int excess = at.shared[along] + N - end; overlaps && excess > 0) at.advance(plan_.back, excess);
#pragma unroll
      for (int r = 0; r < Count; ++r) {
        staged_cursor<N, place, decltype(plan_.step), true> cursor{results[r], plan_.step};
        cursor.first.advance(at, 1);
        const auto fetched = source_.template fetch<lead_operand>(cursor);
        states[r].value =
            reduction_.take_tile(states[r].value, with_indices<N>(source_.unpack(fetched), at.own, plan_.step.own));
      }
    }
  }

  const Reduction& reduction_;
  const Source& source_;
  const Plan& plan_;
  unsigned is_last_;
  index_t first_index_;
  place origin_;
};

/// For results of so few elements that a thread takes several at once. It leaves the last few of its loop.
template <class Out, class Reduction, class Folder, class Plan>
__device__ void reduce_short_lines(const Reduction& reduction, const Folder& folder, const Plan& plan,
                                   typename Plan::place& next) {
  constexpr int together = tuning::short_results_together<typename Reduction::running>;
#pragma unroll 1
  while (folder.has(next, together)) {
    uninitialized<typename Reduction::running> states[together];
    typename Plan::place results[together];
#pragma unroll
    for (int r = 0; r < together; ++r, next.advance(plan.loop_step, 1)) {
      results[r] = next;
      ::new (&states[r].value) auto(reduction.start({}));
    }
    folder.fold(states, results, 0);
#pragma unroll
    for (int r = 0; r < together; ++r)
      write_result<Out>(global_pointer<Out>(results[r].own), reduction, reduction.settle(states[r].value));
  }
}

/// A block's states in shared memory: one for each member of each result's team.
template <class Reduction, class Plan>
struct team_states {
  using state = typename Reduction::state;
  const Reduction& reduction;
  const Plan& plan;
  state* states;

  [[nodiscard]] __device__ state_table<state> table() const { return {states, 1, plan.loops.value(), plan.members}; }

  /// With `adds_on`, the first member's place holds the earlier tiles' state, which goes in front.
  __device__ void leave(const state& mine, bool adds_on) const {
    if (threadIdx.x < plan.loops.value() * plan.members) {
      const bool is_first = threadIdx.x < plan.loops.value();
      copy_into<state>(states + threadIdx.x, adds_on && is_first ? reduction.merge(states[threadIdx.x], mine) : mine);
    }
    __syncthreads();
  }

  __device__ void merge_into_first() const {
    merge_table(reduction, table(), plan.loops.value(), plan.merge_bits,
                [&](int result, const state& merged) { states[result] = merged; });
  }
};

/// Merges the teams, then the splits, and writes the results.
template <class Out, class Teams, class Folder>
__device__ void finish_tiles(const Teams& teams, const Folder& folder, split_place me, scratch memory) {
  using state = typename Teams::state;
  const int merge_bits = teams.plan.merge_bits;
  finish_splits(teams.table(), me, tuning::lane_fan_in_bits + merge_bits, memory,
                [&](const state_table<state>& table, state* destination) {
                  merge_table(teams.reduction, table, me.results, merge_bits, [&](int result, const state& merged) {
                    if (destination != nullptr) return copy_into<state>(destination + result, merged);
                    decltype(teams.plan.back) at;
                    if (folder.locate(result, at))
                      write_result<Out>(global_pointer<Out>(at.own), teams.reduction, merged);
                  });
                  if (destination != nullptr) __syncthreads();
                });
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
    if constexpr (Reduction::workspace_words == 0 && sizeof(Running) <= tuning::small_state_bytes) {
      if (plan.has_short_lines) reduce_short_lines<Out>(reduction, folder, plan, at[0]);
    }
#pragma unroll 1
    for (; folder.has(at[0], 1); at[0].advance(plan.loop_step, 1)) {
      folder.fold(mine, at, member);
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
  const int shared = shared_start() + 8 * threads * Reduction::workspace_words;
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
      copy_tile<direction::in, lead_operand, Source>(plan, tile, threads, shared);
      await_tile();
      const folder on_tile(reduction, source, plan, tile, shared);
      fold_tile<threads, Out>(reduction, on_tile, plan, mine, number == last && plan.is_solo());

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
