// The estimate that chooses a kernel for a reduction along axes.
#pragma once

#include <gpukit/detail/axis/problem.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// The time that each kernel would waste, counted in the bytes that memory could have moved meanwhile. For the sums of
/// 2^20 rows of 17 floats, whose states have 8 bytes, that is as below. A restart is a thread's work to find a result
/// or a column, start its state, and at last merge or write it.
///
///     rows      2^20 restarts of 96, and 5 loose elements of 3 in each     116 million
///     columns   two restarts for each element, since they are 1 high       3,400 million
///     tiles     a tenth of the 71 million bytes, and the start             8 million
struct route_costs {
  float rows;
  float columns;
  float tiles;

  [[nodiscard]] bool prefers_columns() const { return columns < smaller(rows, tiles); }
  [[nodiscard]] bool prefers_tiles_to_rows() const { return tiles < rows; }
};

/// What the estimate must know of the source and the reduction.
struct element_facts {
  int bytes;
  int state_bytes;
  bool uses_index;
};

/// For each element, if threads take columns: a restart at the top of each and at its end, and half a sector where a
/// row ends before the next begins.
template <int Arrays>
float column_waste(const axis_problem<Arrays>& p, float restart) {
  auto kept = p.kept;
  auto reduced = p.reduced;
  const index_t depth = p.is_columns() ? 1 : reduced.pop_back().extent;
  const index_t width = larger<index_t>(depth * kept.pop_back().extent, 1);
  const auto row = reduced.pop_back();
  const index_t gap = magnitude(row.stride[lead_operand]) - width * p.arrays[0].element_bytes;
  return 2 * restart / larger<index_t>(row.extent, 1) + smaller<float>(magnitude(gap), sector_bytes / 2) / width;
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
route_costs estimate_routes(const axis_problem<Arrays>& p, element_facts each) {
  const float elements = p.kept.size() * p.reduced.size();
  const float restart = tuning::restart_cost + tuning::merge_cost * each.state_bytes;
  const float indexing = each.uses_index ? elements * tuning::index_cost : 0;
  return {indexing + restart * p.kept.size() + elements * loose_share<N>(p) * tuning::loose_cost,
          indexing + elements * column_waste(p, restart),
          tuning::tile_start_cost + elements * each.bytes * tuning::staging_cost};
}

} // namespace detail
GPUKIT_END_NAMESPACE
