// The plan for columns and short rows, which go through shared memory. It sees the input as slabs x rows x columns,
// reduced along the rows, and cuts it into boxes of one of two kinds:
//
//   several whole slabs                     some rows and columns of one slab
//   [ slab ][ slab ][ slab ]                . . [ columns ] . .
//                                           . . [ columns ] . .
//
// Either way a box is a few runs of neighbouring elements. Each run keeps its alignment in shared memory, so it moves
// by whole tiles whatever its length.
#pragma once

#include <gpukit/detail/axis/problem.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <int N, int Arrays, int Rank>
struct staged_plan {
  using problem = axis_problem<Arrays>;
  static constexpr int tile_size = N;
  static constexpr int operands = problem::operands;

  axis<operands> slab;
  axis<operands> row;
  axis<operands> column;
  axis_counter<operands, Rank - 2> outer_kept;
  axis_counter<operands, Rank - 1> outer_reduced;

  // A full box. A block reduces one box of slabs and columns, in stages of one box of rows each.
  int box_slabs = 1;
  int box_rows = 1;
  int box_columns = 1;
  divisor<index_t> slab_boxes;
  divisor<index_t> row_boxes;
  divisor<index_t> column_boxes;
  divisor<index_t> splits; ///< blocks that share the stages of one box
  index_t stages;
  index_t stages_each;
  index_t blocks;

  // How a box is loaded.
  bool whole_slabs;       ///< the runs are slabs, not rows
  bool joined = false;    ///< the runs follow each other in memory, and move as one
  bool has_tiles;         ///< the leading array can be read in tiles
  index_t last_safe = -1; ///< in contiguous arrays, tiles may reach past their run, up to this offset in the lead
  offsets<operands> steps{};
  offsets<operands> run_steps{};
  head_rule head;
  int run_drift = 0; ///< elements from one run to the next, modulo N
  divisor<int> tiles_in_run;
  int shared_slab_pitch = 0;
  int shared_row_pitch = 0;

  // Thread t takes result t % width of the box, as one of `lanes` that share its rows.
  divisor<int> width;
  divisor<int> columns_in_slab;
  int lanes;
  int stretch; ///< the rows of each lane but the last, where lanes take stretches

  /// The elements that a block stages at once.
  static constexpr int capacity(int threads, int unroll) { return threads * unroll * N; }

  /// With room for the first run's shift, and for tiles and wide reads that reach past the last.
  [[nodiscard]] int shared_elements() const {
    return (whole_slabs ? box_slabs * shared_slab_pitch : box_rows * shared_row_pitch) + 3 * N + widest_access;
  }

  /// Short rows suit this plan if a box holds several.
  static bool suits(const problem& p, int room) {
    if (Arrays == 0 || p.reduced.size() == 0) return false;
    if (p.is_columns()) return true;
    if (p.reduced.rank != 1 || p.kept.rank == 0) return false;
    const auto& along = p.reduced.axes[0];
    return along.stride[lead_operand] == p.arrays[0].element_bytes && along.extent <= room / 8;
  }

  /// `fold_size` is the number of elements that a thread takes from shared memory at once.
  staged_plan(const problem& p, int fold_size, const block_budget& budget) {
    auto kept = p.kept;
    auto reduced = p.reduced;
    column = p.is_columns() ? kept.pop_back() : axis<operands>{1, {}};
    row = reduced.pop_back();
    slab = kept.pop_back();
    outer_kept = decltype(outer_kept)(kept);
    outer_reduced = decltype(outer_reduced)(reduced);

    const array_info& lead = p.arrays[0];
    const auto& along = column.extent > 1 ? column : row;
    steps.advance(along.stride, 1);
    const bool rows_adjoin = column.extent == 1 || adjoin(row, along, column.extent);
    const int room = capacity(budget.threads, budget.unroll);
    const index_t slab_size = row.extent * column.extent;
    whole_slabs = rows_adjoin && reduced.rank == 0 && (column.extent == 1 || slab_size <= room / 2 - 4 * N);

    const auto& between_runs = whole_slabs ? slab : row;
    run_steps.advance(between_runs.stride, 1);
    const int grain = access_dividing(lead.element_bytes);
    const auto all_divisible_by = [&](int bytes) {
      bool divisible = lead.address % bytes == 0 && between_runs.stride[lead_operand] % bytes == 0;
      for (const auto& list : {kept, reduced}) {
        for (const auto& a : list) divisible = divisible && a.stride[lead_operand] % bytes == 0;
      }
      return divisible && slab.stride[lead_operand] % bytes == 0;
    };
    has_tiles = along.stride[lead_operand] == lead.element_bytes && all_divisible_by(grain) &&
                between_runs.stride[lead_operand] % lead.element_bytes == 0;
    head = head_rule(lead, N, 0);
    run_drift = static_cast<int>(between_runs.stride[lead_operand] / lead.element_bytes % N);
    const int slack = all_divisible_by(smaller(N * grain, widest_access)) ? 0 : N - 1;
    bool contiguous = has_tiles;
    for (int i = 0; i < Arrays; ++i) contiguous = contiguous && p.arrays[i].is_contiguous();
    if (contiguous) last_safe = (lead.shape.size() - N - margin) * lead.element_bytes;

    if (whole_slabs) {
      cut_into_slabs(room, slack, lead.element_bytes, budget);
    } else {
      cut_into_rows(room, slack, rows_adjoin, reduced.rank == 0, fold_size, budget.threads);
    }

    const int results = box_slabs * box_columns;
    width = divisor<int>(smaller(results, budget.threads));
    columns_in_slab = divisor<int>(box_columns);
    lanes = larger(smaller(budget.threads / width.value(), box_rows / fold_size), 1);
    stretch = ceil_div(box_rows / fold_size, lanes) * fold_size;

    slab_boxes = divisor<index_t>(ceil_div(slab.extent, box_slabs));
    row_boxes = divisor<index_t>(ceil_div(row.extent, box_rows));
    column_boxes = divisor<index_t>(ceil_div(column.extent, box_columns));
    const index_t groups = kept.size() * slab_boxes.value() * column_boxes.value();
    stages = reduced.size() * row_boxes.value();
    stages_each =
        ceil_div(stages, choose_splits(groups, stages / 2, index_t{width.value()} * budget.state_bytes, budget));
    splits = divisor<index_t>(ceil_div(stages, stages_each));
    blocks = groups * splits.value();
  }

  /// Arrays after the first may be read a tile beyond the one that is asked for.
  static constexpr int margin = Arrays > 1 ? N : 0;

private:
  /// Whether `count` steps along `inner` make one along `outer`, for the index and every array.
  static bool adjoin(const axis<operands>& outer, const axis<operands>& inner, index_t count) {
    bool all = true;
    for (int i = 0; i <= Arrays; ++i) all = all && outer.stride[i] == count * inner.stride[i];
    return all;
  }

  /// Sets how many tiles cover a run, and gives the distance between runs in shared memory. An odd number of tiles
  /// spreads the runs over the banks.
  int separate_runs(int length, int slack) {
    tiles_in_run = divisor<int>(ceil_div(length + slack, N));
    const bool rounds_up = 2 * run_drift > N;
    return (tiles_in_run.value() + ((tiles_in_run.value() + rounds_up) % 2 == 0 && whole_slabs ? 1 : 0)) * N +
           run_drift;
  }

  int join_runs(int length) {
    joined = true;
    tiles_in_run = divisor<int>(INT32_MAX);
    return length;
  }

  void cut_into_slabs(int room, int slack, int element_bytes, const block_budget& budget) {
    box_rows = static_cast<int>(row.extent);
    box_columns = static_cast<int>(column.extent);
    const int length = box_rows * box_columns;
    // Joined slabs waste no room, but near a multiple of 128 bytes neighbouring threads would share a bank.
    const bool spreads_over_banks = length * element_bytes < 120 && length * element_bytes % 64 != 0;
    const bool joins = spreads_over_banks && adjoin(slab, column.extent > 1 ? column : row, length);
    shared_slab_pitch = joins ? join_runs(length) : separate_runs(length, slack);
    shared_row_pitch = box_columns;
    index_t slabs =
        smaller(joins ? (room - N) / length : room / (tiles_in_run.value() * N), (room + room / 4) / shared_slab_pitch);
    // A small problem is spread over the GPU, and a large one gives every thread the same number of results.
    const index_t one_pass = larger(budget.threads / box_columns, 1);
    slabs = smaller(slabs, larger(one_pass, ceil_div(slab.extent, budget.resident_blocks)));
    if (slabs > one_pass) slabs -= slabs % one_pass;
    box_slabs = static_cast<int>(smaller(larger<index_t>(slabs, 1), slab.extent));
  }

  void cut_into_rows(int room, int slack, bool rows_adjoin, bool one_axis, int fold_size, int threads) {
    // If all rows fit, a thread takes several columns in turn. If not, it keeps one from stage to stage.
    const index_t columns_for_all_rows = one_axis ? (room / row.extent - slack - 1) / N * N : 0;
    const index_t most = larger<index_t>(threads, columns_for_all_rows / threads * threads);
    const index_t boxes = ceil_div(column.extent, most);
    box_columns = static_cast<int>(boxes == 1 ? column.extent : ceil_div(ceil_div(column.extent, boxes), N) * N);
    const bool joins = boxes == 1 && rows_adjoin;
    shared_row_pitch = joins ? join_runs(box_columns) : separate_runs(box_columns, slack);
    int rows = joins ? (room - slack) / box_columns : room / (tiles_in_run.value() * N);
    if (box_columns <= threads) rows = smaller(rows, (room + room / 4) / shared_row_pitch);
    const int one_round = larger(threads / box_columns, 1) * fold_size;
    if (rows < row.extent && rows > one_round) rows -= rows % one_round;
    box_rows = static_cast<int>(smaller<index_t>(larger(rows, 1), row.extent));
  }
};

} // namespace detail
GPUKIT_END_NAMESPACE
