// The plan for a reduction through shared memory, which suits any layout. A block copies a tile there, as a transform
// does, and its threads fold it line by line along one reduced axis:
//
//     results    0 1 2 0 1 2 0 1 2      Threads take the tile's results in turn. If there are fewer results than
//     member     0 0 0 1 1 1 2 2 2      threads, each gets a team, whose members share out its lines.
//
// If the reduced axes do not fit in one tile, a block takes several, and then has at most one result for each thread.
#pragma once

#include <gpukit/detail/axis/problem.cuh>
#include <gpukit/detail/axis/splits.cuh>
#include <gpukit/detail/shapes/tile_layout.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// The offsets into a tile's arrays, then the place along the line; the element's index; and one more.
template <int Arrays>
struct fold_offsets : tile_offsets<Arrays + 1> {
  index_t own; ///< into the output along kept axes, and the reduced index along the others

  __host__ __device__ void advance(const fold_offsets& stride, int count) {
    tile_offsets<Arrays + 1>::advance(stride, count);
    own += stride.own * static_cast<unsigned>(count);
  }
};

template <int Arrays, int Rank>
struct tiled_fold_plan {
  using problem = axis_problem<Arrays>;
  using place = fold_offsets<Arrays>;
  static constexpr int rank = Rank;
  static constexpr int along = Arrays; ///< after the arrays' offsets comes the place along the loop or the line

  tile_grid<problem::operands, Rank> grid; ///< reduced axes are the fastest
  staged_array<Rank> arrays[Arrays];
  int shared_bytes = 0;

  // A thread loops over some results. If it shares them with other threads or tiles, each loop has only one.
  tile_counter<place, Rank> starts;
  divisor<int> loops;
  tile_axis loop;
  divisor<int> phases;
  place loop_step{};
  int members;

  tile_counter<place, Rank + 1> lines; ///< a long axis is cut into several
  int lines_each;
  tile_axis line;
  tile_step<place, Arrays, tuning::most_fold_vector> step;
  place back{}; ///< by one place
  bool has_short_lines;
  int line_span; ///< from a line's first place along its axis to past its last

  int reduced_tiles;
  divisor<int> kept_tiles;
  int tiles_each;
  int splits;
  int merge_bits; ///< 2^merge_bits threads merge the states of a result

  /// Whether a result is whole once its thread has taken the last tile.
  [[nodiscard]] __host__ __device__ bool is_solo() const { return members == 1 && splits == 1; }
  [[nodiscard]] index_t blocks() const { return index_t{kept_tiles.value()} * splits; }
};

template <int Arrays, int Rank>
class tiled_fold_planner {
  using problem = axis_problem<Arrays>;
  using plan_type = tiled_fold_plan<Arrays, Rank>;
  using layout_type = tile_layout<Arrays + 1, problem::operands>;

public:
  using shape_type = tile_shape<Arrays + 1, problem::operands>;

  /// budget.unroll is the elements that a thread takes at once. Precondition: neither side is empty.
  tiled_fold_planner(const problem& p, const block_budget& budget) : p_(p), budget_(budget), axes_(p.kept) {
    for (const auto& a : p.reduced) axes_.push_back(a);
    if (p.reduced.rank == 0) axes_.push_back({1, {}});
    for (int a = 0; a < Arrays; ++a) element_bytes_ += p.arrays[a].element_bytes;
  }

  /// False if no tile fits in `room` bytes, or there would be too many.
  bool plan(plan_type& plan, int room) const {
    int bytes = tile_bytes_for(axes_.size() * element_bytes_, tuning::fold_tile_bytes(room));
    while (bytes > 0 && !lay_out(choose_shape(bytes), 0, plan, room)) bytes /= 2;
    return bytes > 0;
  }

  /// The plan for one shape, with teams of at most `members`; or, for 0, of as many as the block has.
  bool lay_out(const shape_type& shape, int members, plan_type& plan, int room) const {
    const layout_type layout(shape, p_.needed.outputs, tiling::in_order);
    const axis_order lanes = order_results(shape);
    warp_pattern warp;
    int results = 1;
    for (const int d : lanes) {
      warp.push_back(d, layout.extent(d));
      results *= layout.extent(d);
    }
    if (members == 0) members = larger(budget_.threads / results, 1);
    const line_cut cut = cut_lines(layout, members);
    warp.push_back(cut.axis, cut.lines);
    for (int d = axes_.rank - 1; d >= p_.kept.rank; --d) warp.push_back(d, d == cut.axis ? 1 : layout.extent(d));

    shared_box boxes[Arrays];
    int shared_bytes = 0;
    for (int a = 0; a < Arrays; ++a) shared_bytes += (boxes[a] = layout.place(a, warp.axes, 0)).room();
    if (shared_bytes > room || layout.tiles() > INT32_MAX) return false;

    layout.describe(plan.grid);
    for (int a = 0; a < Arrays; ++a) layout.describe(a, boxes[a], budget_.threads, plan.shared_bytes, plan.arrays[a]);
    plan_loops(layout, boxes, lanes, results, plan);
    plan_lines(layout, boxes, cut, members, plan);
    plan_splits(shape, plan);
    return true;
  }

  /// A tile with the reduced axes whole if `takes_results_whole`, and then with at most so many places of each kind.
  [[nodiscard]] shape_type grow_shape(int bytes, bool takes_results_whole, index_t most_kept,
                                      index_t most_reduced) const {
    shape_type shape(axes_, p_.arrays);
    for (int d = p_.kept.rank; d < axes_.rank && takes_results_whole; ++d)
      shape.extent[d] = static_cast<int>(axes_.axes[d].extent);
    float weights[Arrays + 1];
    for (int a = 0; a <= Arrays; ++a) weights[a] = run_weight(p_.arrays[a], a >= p_.needed.outputs && a < Arrays);
    // The reduced axes then grow last, but each run of the input is still read once for each of their places.
    if (!takes_results_whole) weights[Arrays] *= tuning::partial_write_cost / p_.reduced.size();
    shape.grow(bytes, weights, [&](int d) {
      index_t alike = 1; // the tile's other kept places, or its other reduced ones
      for (int other = 0; other < axes_.rank; ++other) {
        if (other == d || is_kept(other) != is_kept(d)) continue;
        // In order, a tile is one stretch.
        if (p_.needed.order && other > d && !is_kept(d) && !shape.is_whole(other)) return index_t{1};
        alike *= shape.extent[other];
      }
      return smaller(axes_.axes[d].extent, (is_kept(d) ? most_kept : most_reduced) / alike);
    });
    return shape;
  }

  static constexpr index_t any_number = INT32_MAX;

private:
  [[nodiscard]] bool is_kept(int d) const { return d < p_.kept.rank; }

  [[nodiscard]] shape_type choose_shape(int bytes) const {
    const index_t for_each_thread = larger(bytes / element_bytes_ / budget_.threads, 1);
    if (p_.reduced.size() <= for_each_thread) return grow_shape(bytes, true, any_number, any_number);
    // Large states are costly to merge, so where there are results enough, each has one thread.
    const bool avoids_teams = budget_.state_bytes > tuning::unrolled_state_bytes &&
                              p_.kept.size() >= index_t{budget_.wave()} * budget_.threads;
    return grow_shape(bytes, false, budget_.threads, avoids_teams ? for_each_thread : any_number);
  }

  /// Neighbouring lanes write neighbouring results, unless those are so few that reading matters more.
  [[nodiscard]] axis_order order_results(const shape_type& shape) const {
    if (p_.reduced.size() * element_bytes_ < tuning::bytes_to_outweigh_result) return shape.memory_order[Arrays];
    axis_order order;
    for (int d = p_.kept.rank - 1; d >= 0; --d) order.push_back(d);
    return order;
  }

  [[nodiscard]] fold_offsets<Arrays> stride(const shared_box* boxes, int d, int own_operand, int count) const {
    fold_offsets<Arrays> offsets{{axes_.axes[d].stride[index_operand] * count, {}},
                                 axes_.axes[d].stride[own_operand] * count};
    for (int a = 0; a < Arrays; ++a) offsets.shared[a] = boxes[a].stride[d] * count;
    return offsets;
  }

  /// Enough threads take one kept axis in turn to fill the block and each warp. It is the one that leaves the longest
  /// loops.
  void plan_loops(const layout_type& layout, const shared_box* boxes, const axis_order& lanes, int results,
                  plan_type& plan) const {
    int loop_axis = -1;
    int phases = 1;
    int inner = 1;
    for (const int d : lanes) {
      const int extent = layout.extent(d);
      int wanted = larger<int>(budget_.threads * extent / results, ceil_div(warp_size, inner));
      wanted = wanted >= extent ? extent : wanted & -(inner == 1 ? warp_size : 1);
      if (loop_axis < 0 || extent * phases > layout.extent(loop_axis) * wanted) loop_axis = d, phases = wanted;
      inner *= extent;
    }
    plan.loop_step.shared[plan_type::along] = 1;
    for (const int d : lanes) {
      auto step = stride(boxes, d, problem::out_operand, 1);
      step.shared[plan_type::along] = d == loop_axis ? 1 : 0;
      plan.starts.push_back(d == loop_axis ? tile_axis{phases, phases} : layout.along[d], step);
      if (d != loop_axis) continue;
      plan.loop = layout.along[d];
      (plan.loop_step = {}).advance(step, phases);
    }
    plan.phases = divisor<int>(phases);
    plan.loops = divisor<int>(plan.starts.size(0));
  }

  /// The axis that lines run along, and how many they are along it.
  struct line_cut {
    int axis;
    int lines;
  };

  /// Lines run along the innermost axis if it is long enough for whole vectors, and otherwise along the longest.
  [[nodiscard]] line_cut cut_lines(const layout_type& layout, int most_members) const {
    int axis = axes_.rank - 1;
    int places = 1;
    for (int d = axes_.rank - 1; d >= p_.kept.rank; --d) {
      places *= layout.extent(d);
      const bool is_short = layout.extent(axis) < smaller(layout.extent(d), tuning::vectors_in_line * budget_.unroll);
      if (is_short && !p_.needed.order) axis = d;
    }
    const int length = layout.extent(axis);
    return {axis, larger(smaller(most_members / (places / length), length / budget_.unroll), 1)};
  }

  void plan_lines(const layout_type& layout, const shared_box* boxes, line_cut cut, int most_members,
                  plan_type& plan) const {
    const int line_axis = cut.axis;
    const int length = layout.extent(line_axis);
    int cuts = cut.lines;

    // The lines of an axis interleave, which spares the banks, unless their elements must be neighbours.
    const bool interleaves =
        !p_.needed.order && axes_.axes[line_axis].stride[lead_operand] != p_.arrays[0].element_bytes;
    plan.line_span = length;
    if (cuts > 1 && !interleaves) { // an odd number of vectors, for the banks again
      plan.line_span = static_cast<int>(ceil_div(length, cuts * budget_.unroll) | 1) * budget_.unroll;
      cuts = static_cast<int>(ceil_div(length, plan.line_span));
    }
    const auto along_line = [&](int count) {
      fold_offsets<Arrays> offsets = stride(boxes, line_axis, problem::reduced_index_operand, count);
      offsets.shared[plan_type::along] = count;
      return offsets;
    };
    plan.line = layout.along[line_axis];
    plan.back = along_line(-1);
    plan.step = along_line(interleaves ? cuts : 1);
    plan.lines.push_back({cuts}, along_line(interleaves ? 1 : plan.line_span));
    for (int d = axes_.rank - 1; d >= p_.kept.rank; --d) {
      if (d != line_axis) plan.lines.push_back(layout.along[d], stride(boxes, d, problem::reduced_index_operand, 1));
    }
    plan.lines_each = static_cast<int>(ceil_div(plan.lines.size(0), most_members));
    plan.members = static_cast<int>(ceil_div(plan.lines.size(0), plan.lines_each));
    plan.merge_bits = lane_bits_for(most_members);
  }

  void plan_splits(const shape_type& shape, plan_type& plan) const {
    plan.reduced_tiles = 1;
    for (int d = p_.kept.rank; d < axes_.rank; ++d)
      plan.reduced_tiles *= static_cast<int>(ceil_div(axes_.axes[d].extent, shape.extent[d]));
    plan.kept_tiles = divisor<int>(plan.grid.tiles / plan.reduced_tiles);
    const index_t wanted = choose_splits(plan.kept_tiles.value(), plan.reduced_tiles,
                                         index_t{plan.loops.value()} * budget_.state_bytes, budget_);
    plan.tiles_each = static_cast<int>(ceil_div(plan.reduced_tiles, wanted));
    plan.splits = static_cast<int>(ceil_div(plan.reduced_tiles, plan.tiles_each));
    plan.has_short_lines = plan.reduced_tiles == 1 && plan.members == 1 && plan.line.extent < tuning::short_line &&
                           plan.loop.extent > tuning::short_results_worth_taking * plan.phases.value();
  }

  const problem& p_;
  block_budget budget_;
  axis_list<problem::operands> axes_; ///< the kept ones, and then the reduced
  int element_bytes_ = 0;
};

} // namespace detail
GPUKIT_END_NAMESPACE
