// The plan for columns, where neighbours in memory go to different results. It sees the input as matrices x rows x
// columns. Each thread keeps the states of N neighbouring elements and moves down the rows. Where a row is too short
// for a block, threads take the rows in turn, and a row's turn is its phase:
//
//     row 0   phase 0      threads  0 0 0 0 1 1 1      With 7 columns, N = 4 and 2 phases.
//     row 1   phase 1               1 2 2 2 2 3 3      Contiguous rows are joined, so that
//     row 2   phase 0               0 0 0 0 1 1 1      a vector can run on into the next.
//
// A column may have a depth: a few reduced elements that lie side by side, as the pixels of a channel do in NCHW. They
// count as that many columns until their states are merged at the end.
#pragma once

#include <gpukit/detail/axis/problem.cuh>
#include <gpukit/detail/axis/splits.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <int N, int Arrays, int Rank>
struct columns_plan {
  using problem = axis_problem<Arrays>;
  static constexpr int vector_size = N;
  static constexpr int operands = problem::operands;

  index_t size = 1; ///< of the input, gaps included
  index_t matrices;
  axis_counter<operands, Rank - 1> matrix_origins;
  axis_counter<operands, Rank - 2> outer_rows; ///< the reduced axes outside `row`
  axis<operands> row;
  axis<operands> column;
  offsets<operands> across{}; ///< from one element of a row to the next
  divisor<int> depth;         ///< reduced elements in each column of a row

  // A block reduces one panel of matrices and columns.
  int panel_matrices;
  divisor<int> panel_columns;
  divisor<int> column_panels;
  int phases;
  divisor<int> phase_pitch; ///< in the numbering of a matrix's elements by which threads take them
  divisor<int> matrix_threads;
  int threads;

  // It does so in bands of some rows each, and may share the bands with other blocks, the panel's splits.
  int band_rows;
  int phase_rows;         ///< from one phase's first row to the next phase's
  divisor<int> step_rows; ///< from one of a phase's rows to its next
  divisor<int> row_bands; ///< along `row`
  int bands;              ///< along `row` and `outer_rows`
  int bands_each;         ///< for each split
  divisor<int> splits;
  index_t blocks;

  int merge_bits; ///< 2^merge_bits threads merge the states of a result

  /// With gaps between the rows, a vector must not reach into one: it is read by whole words.
  static bool can_read_vectors(const problem& p) {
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

  static bool suits(const problem& p, int max_threads) {
    // Blocks and bands count in 32 bits.
    const bool fits = p.kept.size() * p.reduced.size() / max_threads < INT32_MAX / 2 &&
                      (p.reduced.rank < 2 || p.reduced.size() < INT32_MAX);
    if (p.reduced.size() == 0 || !fits || !can_read_vectors(p)) return false;
    return p.is_columns() || (p.dense && !p.needed.order && p.reduced.rank > 1 && p.kept.rank > 0 &&
                              p.reduced.axes[p.reduced.rank - 1].extent <= max_threads * N / 2);
  }

  columns_plan(const problem& p, const block_budget& budget) {
    const bool in_order = p.needed.order;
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
    depth = divisor<int>(inner.extent);
    matrices = kept.size();
    matrix_origins = decltype(matrix_origins)(kept);
    outer_rows = decltype(outer_rows)(reduced);

    const int room = budget.threads * N;
    const index_t panels = ceil_div(column.extent, room / depth.value());
    // Panels of whole cache lines keep aligned rows aligned.
    const index_t even = round_up(ceil_div(column.extent, panels), cache_line_bytes);
    panel_columns = divisor<int>(smaller<index_t>(smaller(even, column.extent), room / depth.value()));
    column_panels = divisor<int>(ceil_div(column.extent, panel_columns.value()));
    const int width = panel_columns.value() * depth.value();
    const bool joins = N > 1 && !in_order && row.stride[index_operand] == width;
    phase_pitch = divisor<int>(joins ? width : round_up(width, N));
    // In order, a phase takes one stretch of rows, which is only possible within one band.
    phases = in_order && reduced.rank > 0 ? 1 : choose_phases(p.arrays[0].element_bytes, budget);
    if (joins && phases > N) phases -= phases % N; // every step then has the same alignment
    matrix_threads = divisor<int>(ceil_div(phases * phase_pitch.value(), N));
    panel_matrices = smaller<index_t>(budget.threads / matrix_threads.value(), matrices);
    threads = round_up(panel_matrices * matrix_threads.value(), warp_size);
    merge_bits = lane_bits_for(threads / panel_results());
    plan_bands(reduced.size(), in_order, budget);
  }

  struct panel_place {
    int number;
    int split;
    index_t first_matrix;
    index_t first_column;
    int matrices;
    int columns;
  };

  /// Neighbouring blocks read neighbouring memory.
  [[nodiscard]] __host__ __device__ panel_place panel(int block) const {
    const auto by_column = column_panels.divide(block);
    const auto by_split = splits.divide(by_column.quotient);
    const index_t first_matrix = index_t{by_split.quotient} * panel_matrices;
    const index_t first_column = index_t{by_column.remainder} * panel_columns.value();
    return {by_split.quotient * column_panels.value() + by_column.remainder,
            by_split.remainder,
            first_matrix,
            first_column,
            static_cast<int>(smaller<index_t>(panel_matrices, matrices - first_matrix)),
            static_cast<int>(smaller<index_t>(panel_columns.value(), column.extent - first_column))};
  }

  [[nodiscard]] __host__ __device__ int panel_results() const { return panel_matrices * panel_columns.value(); }

private:
  /// Each phase leaves states to merge. So where the matrices alone fill the GPU, phases are few and take many rows.
  [[nodiscard]] int choose_phases(int element_bytes, const block_budget& budget) const {
    // No more than the block has threads for, nor so many that a phase gets too few batches.
    const index_t most = smaller<index_t>(budget.threads * N / phase_pitch.value(),
                                          row.extent / (tuning::batches_for_phase * budget.unroll));
    // Enough to fill the GPU, enough for half a warp to read side by side, and any more that still get many rows each.
    const index_t for_gpu =
        index_t{tuning::column_waves} * budget.wave() * budget.threads * N / (matrices * phase_pitch.value());
    const index_t for_reads = ceil_div(warp_size / 2 * N, phase_pitch.value());
    const index_t for_rows = row.extent / tuning::rows_for_phase(element_bytes);
    return larger<index_t>(smaller(most, larger(larger(for_gpu, for_reads), for_rows)), 1);
  }

  void plan_bands(index_t outer, bool in_order, block_budget budget) {
    budget.blocks_on_sm = budget.blocks_on_sm * budget.threads / threads;
    const index_t panels = ceil_div(matrices, panel_matrices) * column_panels.value();
    const int batch = phases * budget.unroll;
    const index_t wanted = choose_splits(panels, outer * row.extent / (tuning::batches_for_split * batch),
                                         index_t{panel_results()} * budget.state_bytes, budget);
    const index_t rows_each = smaller<index_t>(ceil_div(row.extent, larger<index_t>(wanted / outer, 1)), 1 << 30);
    band_rows = round_up(rows_each, batch);
    phase_rows = in_order ? band_rows / phases : 1;
    step_rows = divisor<int>(in_order ? 1 : phases);
    row_bands = divisor<int>(ceil_div(row.extent, band_rows));
    bands = outer * row_bands.value();
    bands_each = in_order && phases > 1 ? 1 : ceil_div(bands, wanted);
    splits = divisor<int>(ceil_div(bands, bands_each));
    blocks = panels * splits.value();
  }
};

} // namespace detail
GPUKIT_END_NAMESPACE
