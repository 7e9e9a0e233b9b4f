// The estimate that chooses a kernel for a reduction along axes.
#pragma once

#include <gpukit/detail/axis/problem.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// The time that each kernel would waste, counted in the bytes that memory could have moved meanwhile. For the sums of
/// 2^20 rows of 17 floats, whose states have 8 bytes, that is as below. A restart is a thread's work to find a result
/// or a column, start its state, and at last merge or write it.
///
///     rows      2^20 restarts of 144, and 5 loose elements of 4 in each    172 million
///     columns   half a restart for each element, since they are 1 high     1,300 million
///     tiles     0.07 of the 71 million bytes, and the start                9 million
struct route_costs {
  float rows;
  float columns;
  float tiles;

  [[nodiscard]] bool prefers_columns() const { return columns < smaller(rows, tiles); }
  [[nodiscard]] bool prefers_tiles_to_rows() const { return tiles < rows; }
};

/// For each element, if threads take columns: their restarts, and the gap where a row ends before the next begins.
template <int Arrays>
float column_waste(const axis_problem<Arrays>& p, float restart) {
  auto kept = p.kept;
  auto reduced = p.reduced;
  const index_t depth = p.is_columns() ? 1 : reduced.pop_back().extent;
  const index_t width = larger<index_t>(depth * kept.pop_back().extent, 1);
  const auto row = reduced.pop_back();
  const index_t gap = magnitude(row.stride[lead_operand]) - width * p.arrays[0].element_bytes;
  return tuning::column_restart_share * restart / larger<index_t>(row.extent, 1) +
         tuning::gap_cost * smaller<index_t>(magnitude(gap), sector_bytes / 2) / width;
}

/// For each element of a tile: its bytes, and its share of a run's ends, if the runs have gaps between them.
template <int Arrays>
float tile_waste(const axis_problem<Arrays>& p, int element_bytes) {
  auto axes = p.kept;
  for (const auto& a : p.reduced) axes.push_back(a);
  axes = sorted_by_stride(axes, lead_operand);
  index_t run = 1;
  while (axes.rank > 0 && magnitude(axes.axes[axes.rank - 1].stride[lead_operand]) == run * p.arrays[0].element_bytes)
    run *= axes.pop_back().extent;
  return element_bytes * tuning::staging_cost +
         (axes.rank == 0 ? 0 : tuning::run_cost / larger<float>(run, tuning::run_cost));
}

/// For each element of a walk along rows, how many are loose. Starting a run counts as a few, and an element that has a
/// sector to itself as many.
template <int N, int Arrays>
float loose_share(const axis_problem<Arrays>& p) {
  if (p.is_columns()) return tuning::loose_for_sector;
  auto others = p.reduced;
  const auto row = others.pop_back();
  for (const auto& a : p.kept) others.push_back(a);
  const float loose =
      cut_rows<N>(p.arrays, Arrays, row, others).loose + (p.reduced.rank > 1 ? tuning::loose_for_run : 0);
  return loose / larger<index_t>(row.extent, 1);
}

/// Rows are walked in vectors of N.
template <int N, int Arrays>
route_costs estimate_routes(const axis_problem<Arrays>& p, int element_bytes, int state_bytes) {
  const float elements = p.kept.size() * p.reduced.size();
  const float restart = tuning::restart_cost + tuning::merge_cost * state_bytes;
  return {restart * p.kept.size() + elements * loose_share<N>(p) * tuning::loose_cost,
          elements * column_waste(p, restart), tuning::tile_start_cost + elements * tile_waste(p, element_bytes)};
}

} // namespace detail
GPUKIT_END_NAMESPACE
