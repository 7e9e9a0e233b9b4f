// One thread's part in a reduction down columns.
#pragma once

#include <gpukit/detail/axis/columns_plan.cuh>
#include <gpukit/detail/device/fold.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Element j of each vector.
template <class T, int N, int Tall>
__device__ vec<T, Tall> column_of(const vec<T, N> (&rows)[Tall], int j) {
  if constexpr (sizeof(T) == 1 && N % 4 == 0 && Tall % 4 == 0) {
    // Columns share the first two permutations, so four words transpose in eight instructions.
    const auto pairs = [&](int i) {
      return __byte_perm(rows[i].words[j / 4], rows[i + 1].words[j / 4], j % 4 < 2 ? 0x5140 : 0x7362);
    };
    vec<T, Tall> column;
#pragma unroll
    for (int i = 0; i < Tall; i += 4)
      column.words[i / 4] = __byte_perm(pairs(i), pairs(i + 2), j % 2 == 0 ? 0x5410 : 0x7632);
    return column;
  } else {
    return make_vector<T, Tall>([&](int i) { return rows[i][j]; });
  }
}

/// One thread's N neighbouring columns of a panel.
template <class Policy, class Reduction, class Source, class Plan>
class thread_columns {
  static constexpr int n = Plan::vector_size;
  static constexpr int reduced_index_operand = Plan::problem::reduced_index_operand;
  using element = typename Reduction::element;
  using place = offsets<Plan::operands>;

public:
  /// `first` counts in the numbering of the matrix's phases, and the panel has `width` elements in a row.
  __device__ thread_columns(const Reduction& reduction, const Source& source, const Plan& plan, int first, int width)
      : reduction_(reduction), source_(source), plan_(plan), first_(first), width_(width) {
#pragma unroll
    for (auto& r : running_) ::new (&r.value) auto(reduction.start(my_workspace<Policy::threads>()));
  }

  [[nodiscard]] __device__ bool exists() const { return locate(0).exists; }

  /// Takes this thread's part of the `rows` rows from `at` on.
  __device__ void take_band(place at, int rows) {
    const auto [phase, in_row] = plan_.phase_pitch.divide(first_);
    at.advance(plan_.row.stride, index_t{phase} * plan_.phase_rows);
    at.advance(plan_.across.of, in_row);
    at.of[reduced_index_operand] -= plan_.across.of[reduced_index_operand] * in_row; // place_of counts within the depth
    place step{};
    step.advance(plan_.row.stride, plan_.step_rows.value());

    // Whole vectors are read where all their rows exist, and not within a vector of the array's ends.
    const int steps = steps_of(phase, rows);
    int wide_steps = n > 1 ? steps_of(smaller(locate(n - 1).phase, plan_.phases - 1), rows) : steps;
    const auto position = [&](int i) { return at.of[index_operand] + i * step.of[index_operand]; };
    while (n > 1 && wide_steps > 0 && position(wide_steps - 1) + 2 * n > plan_.size) --wide_steps;
#pragma unroll 1
    for (int i = 0; i < steps;) {
      int taken = 1;
      if (n == 1 || (i < wide_steps && position(0) >= n)) {
        taken = smaller(wide_steps - i, Policy::unroll);
        take_vectors(at, step, taken);
      } else if constexpr (n > 1) {
        take_singly(at, i, rows);
      }
      i += taken;
      at.advance(step.of, taken);
    }
  }

  /// Each result gets its states side by side, in the order of their phases.
  __device__ void settle_into(typename Reduction::state* of_matrix) const {
#pragma unroll
    for (int j = 0; j < n; ++j) {
      const spot s = locate(opaque(j)); // found anew, rather than kept in registers through the loop
      const int slot = (s.column * plan_.phases + s.phase) * plan_.depth.value() + s.in_depth;
      if (s.exists) ::new (of_matrix + slot) auto(reduction_.settle(running_[j].value));
    }
  }

  __device__ void settle_side_by_side(typename Reduction::state* states) const {
#pragma unroll
    for (int j = 0; j < n; ++j) ::new (states + j) auto(reduction_.settle(running_[j].value));
  }

private:
  struct spot {
    int phase;
    int column;
    int in_depth;
    bool exists;
  };

  [[nodiscard]] __device__ spot locate(int j) const {
    const auto [phase, in_row] = plan_.phase_pitch.divide(first_ + j);
    const auto [column, in_depth] = plan_.depth.divide(in_row);
    return {phase, column, in_depth, phase < plan_.phases && in_row < width_};
  }

  [[nodiscard]] __device__ int steps_of(int phase, int rows) const {
    const int from_first = larger(rows - phase * plan_.phase_rows, 0);
    if constexpr (Reduction::ordered) return smaller(from_first, plan_.phase_rows);
    return plan_.step_rows.divide(from_first + plan_.step_rows.value() - 1).quotient;
  }

  [[nodiscard]] __device__ index_t place_of(const place& at, int j) const {
    return at.of[reduced_index_operand] +
           ((locate(j).phase - locate(0).phase) * plan_.depth.value() + locate(j).in_depth);
  }

  [[nodiscard]] __device__ static auto cursor(const place& at) {
    if constexpr (n > 1 || Source::traits.contiguous) { // these have one layout
      return flat_cursor<n, n == 1 ? aligned::element : aligned::nowhere>{at.of[index_operand]};
    } else {
      return strided_cursor<1, aligned::element, Plan::operands>{at, {}};
    }
  }

  /// A vector from each of `count` rows. Columns that do not exist get elements from elsewhere, and are dropped later.
  __device__ void take_vectors(place at, place step, int count) {
    for (index_t& offset : step.of) offset = opaque(offset); // or each multiple would get registers of its own
    constexpr int tall = Policy::unroll;
    using fetched = decltype(source_.template fetch<lead_operand>(cursor(at)));
    uninitialized<fetched> loads[tall];
    const auto fetch = [&](int i, int steps) {
      place row = at;
      row.advance(step.of, steps);
      ::new (&loads[i].value) fetched(source_.template fetch<lead_operand>(cursor(row)));
    };
    const auto unpack = [&](int i) { return packed<element, n>(source_.unpack(loads[i].value)); };
    const index_t place_step = step.of[reduced_index_operand];

    if (count == tall) {
      vec<element, n> rows[tall];
#pragma unroll
      for (int i = 0; i < tall; ++i) fetch(i, i);
#pragma unroll
      for (int i = 0; i < tall; ++i) rows[i] = unpack(i);
#pragma unroll
      for (int j = 0; j < n; ++j) {
        const auto down = column_of(rows, j);
        running_[j].value =
            reduction_.take_tile(running_[j].value, with_indices<tall>(down, place_of(at, j), place_step));
      }
      return;
    }
#pragma unroll
    for (int i = 0; i < tall - 1; ++i) fetch(i, smaller(i, count - 1)); // a branch for each would make it wait its turn
#pragma unroll
    for (int i = 0; i < tall - 1; ++i) {
      if (i >= count) continue;
      const auto row = unpack(i);
#pragma unroll
      for (int j = 0; j < n; ++j) take(j, row[j], place_of(at, j));
      at.of[reduced_index_operand] += place_step;
    }
  }

  __device__ void take_singly(const place& at, int step, int rows) {
#pragma unroll
    for (int j = 0; j < n; ++j) {
      const spot s = locate(opaque(j));
      if (!s.exists || step >= steps_of(s.phase, rows)) continue;
      take(j, read_element(source_, flat_cursor<1, aligned::element>{at.of[index_operand] + j}), place_of(at, j));
    }
  }

  __device__ void take(int j, const element& x, index_t index) {
    running_[j].value = reduction_.take(running_[j].value, x, index);
  }

  const Reduction& reduction_;
  const Source& source_;
  const Plan& plan_;
  int first_;
  int width_;
  uninitialized<typename Reduction::running> running_[n];
};

} // namespace detail
GPUKIT_END_NAMESPACE
