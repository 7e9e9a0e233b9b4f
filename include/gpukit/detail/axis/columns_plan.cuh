// The plan for columns, where neighbours in memory go to different results. It sees the input as slabs x rows x
// columns. Each thread keeps the states of N neighbouring elements and moves down the rows; where a row is too short
// for a block, several lanes take rows in turn:
//
//     row 0   [ lane 0      ]        threads  0 0 0 0 1 1 1      With 7 columns, N = 4 and 2 lanes.
//     row 1   [ lane 1      ]                 1 2 2 2 2 3 3      Contiguous rows are joined, so that
//     row 2   [ lane 0      ]                 0 0 0 0 1 1 1      a tile can run on into the next.
//
// A short run of reduced elements inside each column, as in NCHW, counts as that many columns until the end.
#pragma once

#include <gpukit/detail/axis/problem.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <int N, int Arrays, int Rank>
struct columns_plan {
  using problem = axis_problem<Arrays>;
  static constexpr int tile_size = N;
  static constexpr int operands = problem::operands;

  index_t size = 1; ///< of the input, gaps included
  index_t slabs;
  axis_counter<operands, Rank - 1> slab_origins;
  axis_counter<operands, Rank - 2> outer_rows; ///< the reduced axes outside `row`
  axis<operands> row;
  axis<operands> column;
  offsets<operands> across{}; ///< from one element of a row to the next
  divisor<int> run;           ///< reduced elements in each column of a row

  // A block reduces one box of slabs and columns.
  int box_slabs;
  divisor<int> box_columns;
  divisor<int> column_boxes;
  int lanes;
  divisor<int> lane_pitch; ///< in the numbering of a slab's elements by which threads take them
  divisor<int> slab_threads;
  int threads;

  // It does so in stages of some rows each, and may share the stages with other blocks.
  int stage_rows;
  int lane_rows;          ///< from one lane's first row to the next lane's
  divisor<int> step_rows; ///< from one of a lane's rows to its next
  divisor<int> row_stages;
  int stages;
  int stages_each;
  divisor<int> splits;
  index_t blocks;

  int merge_bits; ///< 2^merge_bits threads merge the states of a result

  /// With gaps between the rows, a tile must not reach into one: it is read by whole words.
  static bool can_read_tiles(const problem& p) {
    if (N == 1 || p.dense) return true;
    if (!p.one_layout || !p.is_columns()) return false;
    auto others = p.kept;
    const axis<operands> columns = others.pop_back();
    for (const auto& a : p.reduced) others.push_back(a);
    index_t starts = 0;
    for (int i = 0; i < Arrays; ++i) {
      starts |= static_cast<index_t>(p.arrays[i].address);
      for (const auto& a : others) starts |= a.stride[1 + i];
    }
    return columns.stride[index_operand] == 1 && columns.extent % N == 0 && starts % 4 == 0;
  }

  static bool suits(const problem& p, bool in_order, int max_threads) {
    // Blocks and stages count in 32 bits.
    const bool fits = p.kept.size() * p.reduced.size() / max_threads < INT32_MAX / 2 &&
                      (p.reduced.rank < 2 || p.reduced.size() < INT32_MAX);
    if (p.reduced.size() == 0 || !fits || !can_read_tiles(p)) return false;
    if (p.is_columns()) return true;
    if (!p.dense || in_order || p.reduced.rank < 2) return false;
    const auto& inner = p.reduced.axes[p.reduced.rank - 1];
    // A few long runs are better walked as rows.
    if (inner.extent * p.arrays[0].element_bytes >= 256 && p.reduced.size() < 16 * inner.extent) return false;
    return inner.extent <= max_threads * N / 2 && p.kept.rank > 0;
  }

  columns_plan(const problem& p, bool in_order, const block_budget& budget) {
    for (const auto* axes : {&p.kept, &p.reduced}) {
      for (const auto& a : *axes) size += (a.extent - 1) * a.stride[index_operand];
    }
    auto kept = p.kept;
    auto reduced = p.reduced;
    const axis<operands> inner = p.is_columns() ? axis<operands>{1, {}} : reduced.pop_back();
    column = kept.pop_back();
    row = reduced.pop_back();
    across.advance(inner.stride, 1);
    if (inner.extent == 1) across.advance(column.stride, 1);
    run = divisor<int>(inner.extent);
    slabs = kept.size();
    slab_origins = decltype(slab_origins)(kept);
    outer_rows = decltype(outer_rows)(reduced);

    const int room = budget.threads * N;
    const index_t boxes = ceil_div(column.extent, room / run.value());
    // Boxes of whole cache lines keep aligned rows aligned.
    const index_t even = ceil_div(ceil_div(column.extent, boxes), 128) * 128;
    box_columns = divisor<int>(smaller<index_t>(smaller(even, column.extent), room / run.value()));
    column_boxes = divisor<int>(ceil_div(column.extent, box_columns.value()));
    const int width = box_columns.value() * run.value();
    const bool joins = N > 1 && !in_order && row.stride[index_operand] == width;
    lane_pitch = divisor<int>(joins ? width : ceil_div(width, N) * N);
    // In order, a lane takes one stretch of rows, which is only possible within one stage.
    lanes = in_order && reduced.rank > 0 ? 1 : choose_lanes(p.arrays[0].element_bytes, budget);
    if (joins && lanes > N) lanes -= lanes % N; // every step then has the same alignment
    slab_threads = divisor<int>(ceil_div(lanes * lane_pitch.value(), N));
    box_slabs = smaller<index_t>(budget.threads / slab_threads.value(), slabs);
    threads = ceil_div(box_slabs * slab_threads.value(), warp_size) * warp_size;
    merge_bits = lane_bits_for(threads / box_results());
    plan_stages(reduced.size(), in_order, budget);
  }

  struct box_place {
    int number;
    int split;
    index_t first_slab;
    index_t first_column;
    int slabs;
    int columns;
  };

  /// Neighbouring blocks read neighbouring memory.
  [[nodiscard]] __host__ __device__ box_place box(int block) const {
    const auto by_column = column_boxes.divide(block);
    const auto by_split = splits.divide(by_column.quotient);
    const index_t first_slab = index_t{by_split.quotient} * box_slabs;
    const index_t first_column = index_t{by_column.remainder} * box_columns.value();
    return {by_split.quotient * column_boxes.value() + by_column.remainder,
            by_split.remainder,
            first_slab,
            first_column,
            static_cast<int>(smaller<index_t>(box_slabs, slabs - first_slab)),
            static_cast<int>(smaller<index_t>(box_columns.value(), column.extent - first_column))};
  }

  [[nodiscard]] __host__ __device__ int box_results() const { return box_slabs * box_columns.value(); }

private:
  /// Each lane leaves states to merge. So where the slabs alone fill the GPU, lanes are few and take many rows.
  [[nodiscard]] int choose_lanes(int element_bytes, const block_budget& budget) const {
    const index_t most = smaller<index_t>(budget.threads * N / lane_pitch.value(), row.extent / (2 * budget.unroll));
    const index_t for_gpu = index_t{4} * budget.resident_blocks() * budget.threads * N / (slabs * lane_pitch.value());
    const index_t for_reads = ceil_div(warp_size / 2 * N, lane_pitch.value());
    const index_t for_rows = row.extent / (element_bytes < 4 ? 256 : 48);
    return larger<index_t>(smaller(most, larger(larger(for_gpu, for_reads), for_rows)), 1);
  }

  void plan_stages(index_t outer, bool in_order, block_budget budget) {
    budget.blocks_on_sm = budget.blocks_on_sm * budget.threads / threads;
    const index_t groups = ceil_div(slabs, box_slabs) * column_boxes.value();
    const int batch = lanes * budget.unroll;
    const index_t wanted =
        choose_splits(groups, outer * row.extent / (4 * batch), index_t{box_results()} * budget.state_bytes, budget);
    const index_t rows_each = smaller<index_t>(ceil_div(row.extent, larger<index_t>(wanted / outer, 1)), 1 << 30);
    stage_rows = ceil_div(rows_each, batch) * batch;
    lane_rows = in_order ? stage_rows / lanes : 1;
    step_rows = divisor<int>(in_order ? 1 : lanes);
    row_stages = divisor<int>(ceil_div(row.extent, stage_rows));
    stages = outer * row_stages.value();
    stages_each = in_order && lanes > 1 ? 1 : ceil_div(stages, wanted);
    splits = divisor<int>(ceil_div(stages, stages_each));
    blocks = groups * splits.value();
  }
};

} // namespace detail
GPUKIT_END_NAMESPACE
