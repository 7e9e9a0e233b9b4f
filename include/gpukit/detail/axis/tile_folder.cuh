// How threads fold a tile that has arrived in shared memory, as tiled_plan.cuh shares it out.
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
  static constexpr int short_vector = 4; ///< for what is left of a line, before single elements

  /// Whether a thread has room for the states of several results.
  static constexpr bool takes_several = Reduction::workspace_words == 0 && sizeof(running) <= tuning::small_state_bytes;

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
    return start < plan_.starts.size(is_last_) && plan_.starts.locate(start, is_last_, at) && has(at);
  }

  /// Whether a loop has a result at `at`.
  [[nodiscard]] __device__ bool has(const place& at) const { return at.shared[along] < plan_.loop.extent_at(is_last_); }

  /// Calls visit(results, count) for the results of a loop, Count at a time. A last batch repeats its last result.
  template <int Count, class Visit>
  __device__ void for_each_batch(place first, Visit visit) const {
    int left = plan_.phases.divide(plan_.loop.extent_at(is_last_) - first.shared[along] - 1).quotient + 1;
#pragma unroll 1
    for (; left > 0; left -= Count, first.advance(plan_.loop_step, Count)) {
      place results[Count];
#pragma unroll
      for (int r = 0; r < Count; ++r) (results[r] = first).advance(plan_.loop_step, r == 0 ? 0 : smaller(r, left - 1));
      visit(results, left);
    }
  }

  template <int Count>
  __device__ void start(uninitialized<running> (&states)[Count], workspace words) const {
#pragma unroll
    for (auto& state : states) ::new (&state.value) running(reduction_.start(words));
  }

  /// A line from the first element of any result, and the place along its axis where it ends.
  struct line {
    place at;
    int end;
  };

  /// The lines that a member takes of each of its results. There is mostly just one, which is then found only once.
  struct member_lines {
    line first;
    int second_number;
    int end_number;
  };

  [[nodiscard]] __device__ member_lines lines_of(int member) const {
    const int first = member * plan_.lines_each;
    return {find_line(first), first + 1, smaller(first + plan_.lines_each, plan_.lines.size(is_last_))};
  }

  /// Takes a member's lines of each of some results, which share the cost of the loops.
  template <int Count>
  __device__ void fold(uninitialized<running> (&states)[Count], const place (&results)[Count],
                       const member_lines& lines) const {
    constexpr bool may_overlap = Reduction::idempotent && Source::traits.outputs == 0;
    for_each_vector<may_overlap>(results, lines, [&](int r, const auto& elements, const auto& at, index_t index) {
      constexpr int n = cuda::std::remove_cvref_t<decltype(at)>::size;
      states[r].value = reduction_.take_tile(states[r].value, with_indices<n>(elements, index, plan_.step.own));
    });
  }

  /// Calls visit(result, elements, cursor, reduced index) along a member's lines.
  template <bool MayOverlap, int Count, class Visit>
  __device__ void for_each_vector(const place (&results)[Count], const member_lines& lines, Visit visit) const {
    auto [at, end] = lines.first;
#pragma unroll 1
    for (int next = lines.second_number;; ++next) {
      if constexpr (Count == 1 && Unroll > 1) while_there_are<Unroll, MayOverlap>(results, at, end, visit);
      if constexpr (Count == 1 && Unroll > short_vector)
        while_there_are<short_vector, MayOverlap>(results, at, end, visit);
      while_there_are<1, false>(results, at, end, visit);
      if (next >= lines.end_number) return;
      const line found = find_line(next);
      at = found.at, end = found.end;
    }
  }

private:
  /// It is empty if the tile does not have it.
  [[nodiscard]] __device__ line find_line(int number) const {
    place at{{}, first_index_};
    const bool exists = number < plan_.lines.size(is_last_) && plan_.lines.locate(number, is_last_, at);
    return {at, exists ? smaller(plan_.line.extent_at(is_last_), at.shared[along] + plan_.line_span) : 0};
  }

  template <int N, bool MayOverlap, int Count, class Visit>
  __device__ void while_there_are(const place (&results)[Count], place& at, int end, Visit visit) const {
    const int step = plan_.step.shared[along];
    // Where it does no harm, a last vector that overlaps the one before is cheaper than several short ones.
    const bool overlaps = MayOverlap && step == 1 && end >= N;
    const int stop = end - (overlaps ? N / 4 : (N - 1) * step);
#pragma unroll 1
    for (; at.shared[along] < stop; at.advance(plan_.step, N)) {
      if (const int excess = at.shared[along] + N - end; overlaps && excess > 0) at.advance(plan_.back, excess);
#pragma unroll
      for (int r = 0; r < Count; ++r) {
        staged_cursor<N, place, decltype(plan_.step), true> cursor{results[r], plan_.step};
        cursor.first.advance(at, 1);
        const auto fetched = source_.template fetch<lead_operand>(cursor);
        visit(r, source_.unpack(fetched), cursor, at.own);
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

} // namespace detail
GPUKIT_END_NAMESPACE
