// The plan for a transform through shared memory. Each thread takes one place in a tile's cross-section, and loops
// along the remaining axis. A few neighbouring lanes take that axis in turn, which is each one's phase:
//
//     loop axis ->    0 1 2 3 0 1 2 3 ...      With 4 phases, a warp covers 8 x 4 elements at each step.
//                     4 5 6 7 4 5 6 7 ...      That is few enough rows of either array for the banks to serve at once.
#pragma once

#include <gpukit/detail/shapes/tile_layout.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <int Arrays, int Rank>
struct tiled_plan {
  static constexpr int rank = Rank;
  static constexpr int along_loop = Arrays; ///< after the arrays' offsets comes the place along the loop axis
  using place = tile_offsets<Arrays + 1>;

  tile_grid<1 + Arrays, Rank> grid;
  staged_array<Rank> arrays[Arrays];
  int shared_bytes = 0;

  tile_counter<place, Rank + 1> starts; ///< of the threads' loops
  tile_axis loop;
  tile_step<place, Arrays, tuning::staged_unroll> loop_step;
  tile_axis outer_loop;
  place outer_step{};

  /// Calls visit(width<N>, first, step) for a thread's elements, N at a time.
  template <int Unroll, class Visit>
  __host__ __device__ void for_each_element(const tile_place<1 + Arrays>& tile, int thread, int threads, int shared,
                                            Visit visit) const {
    place origin{tile.origin.of[index_operand], {}};
    for (int a = 0; a < Arrays; ++a) origin.shared[a] = shared + arrays[a].shared_at(tile.origin.of[1 + a]);
    const int length = loop.extent_at(tile.is_last);
    const auto& step = loop_step;
    const int last_full = length - (Unroll - 1) * step.shared[along_loop];
    GPUKIT_UNROLL(1)
    for (int i = thread; i < starts.size(tile.is_last); i += threads) {
      place start = origin;
      if (int count = i; !starts.locate(count, tile.is_last, start)) continue;
      GPUKIT_UNROLL(1)
      for (int left = outer_loop.extent_at(tile.is_last); left > 0; --left, start.advance(outer_step, 1)) {
        place at = start;
        GPUKIT_UNROLL(1)
        for (; at.shared[along_loop] < last_full; at.advance(step, Unroll)) visit(width<Unroll>{}, at, step);
        GPUKIT_UNROLL(1)
        for (; at.shared[along_loop] < length; at.advance(step, 1)) visit(width<1>{}, at, step);
      }
    }
  }
};

struct tile_request {
  int threads;
  int input_run = 0; ///< a caller's own tile, in elements along each side's innermost axis
  int output_run = 0;
  int most_bytes = most_shared_bytes;
};

template <int Arrays, int Rank>
class tiled_planner {
public:
  /// The first `outputs` arrays are written. Precondition: the axes are merged, and the first output's order is theirs.
  tiled_planner(const axis_list<1 + Arrays>& axes, const array_info* arrays, int outputs, const tile_request& request)
      : shape_(axes, arrays), outputs_(outputs), request_(request) {
    for (int a = 0; a < Arrays; ++a) {
      element_bytes_ += shape_.memory_order[a].size == axes.rank ? arrays[a].element_bytes : 0;
      is_in_place_ = is_in_place_ || (a >= outputs && arrays[a].address == arrays[0].address);
    }
    if (request.input_run > 0) {
      take_requested_extents();
    } else {
      choose_extents(tuning::tile_bytes);
    }
  }

  /// False if no tile fits, or there would be too many.
  bool plan(tiled_plan<Arrays, Rank>& plan) {
    if (request_.input_run == 0) {
      if (lay_out(plan, tuning::tile_room_bytes)) return true;
      choose_extents(tuning::smaller_tile_bytes);
    }
    while (!lay_out(plan, request_.most_bytes)) {
      if (!shape_.shrink()) return false;
    }
    return true;
  }

private:
  /// One way to share a tile among threads, with the boxes that suit it.
  struct mapping {
    int loop_axis;
    int outer_axis = -1;
    int near_phases; ///< in neighbouring lanes
    int far_phases;  ///< beyond the whole cross-section
    shared_box boxes[Arrays];
    int shared_bytes = 0;
    float cost = 0; ///< in passes over the banks for each element
  };

  [[nodiscard]] index_t call_bytes() const { return shape_.axes.size() * element_bytes_; }

  bool lay_out(tiled_plan<Arrays, Rank>& plan, int room) const {
    const bool may_overlap = !is_in_place_ && request_.input_run == 0;
    const tile_layout<Arrays> layout(shape_, outputs_, may_overlap ? tiling::overlapping : tiling::any_order);
    if (layout.tiles() > INT32_MAX) return false;
    const mapping best = choose_mapping(layout);
    if (best.shared_bytes > room) return false;
    layout.describe(plan.grid);
    for (int a = 0; a < Arrays; ++a)
      layout.describe(a, best.boxes[a], request_.threads, plan.shared_bytes, plan.arrays[a]);
    describe_loops(layout, best, plan);
    return true;
  }

  void choose_extents(int most_bytes) {
    for (int d = 0; d < shape_.axes.rank; ++d) shape_.extent[d] = 1;
    float weights[Arrays];
    for (int a = 0; a < Arrays; ++a) weights[a] = run_weight(shape_.arrays[a], a >= outputs_);
    for (int a = 0; a < outputs_; ++a) {
      index_t starts = static_cast<index_t>(shape_.arrays[a].lowest());
      if (shape_.memory_order[a].size > 1) starts |= shape_.spacing(a, shape_.memory_order[a].axes[1]);
      if (starts % sector_bytes != 0) weights[a] *= tuning::misaligned_output_weight;
    }
    shape_.grow(tile_bytes_for(call_bytes(), most_bytes), weights, [&](int d) { return shape_.axes.axes[d].extent; });
  }

  /// Axes that are innermost on both sides, such as the words of an element, are not the ones that the caller means.
  void take_requested_extents() {
    const axis_order& out = shape_.memory_order[0];
    const axis_order& in = shape_.memory_order[smaller(outputs_, Arrays - 1)];
    const auto set = [&](const axis_order& order, int place, index_t wanted) {
      if (place >= order.size) return;
      const int d = order.axes[place];
      shape_.extent[d] = static_cast<int>(smaller(smaller<index_t>(wanted, 512), shape_.axes.axes[d].extent));
    };
    const int common = in.size > 0 && in.axes[0] == out.axes[0] ? 1 : 0;
    if (common > 0) set(out, 0, chunk_bytes);
    set(in, common, request_.input_run);
    set(out, common, request_.output_run);
  }

  [[nodiscard]] mapping choose_mapping(const tile_layout<Arrays>& layout) const {
    int longest = 0;
    for (int d = 1; d < shape_.axes.rank; ++d) longest = layout.extent(d) > layout.extent(longest) ? d : longest;
    const bool searches = call_bytes() >= tuning::bytes_for_bank_search;
    mapping best = try_mapping(layout, longest, tuning::usual_loop_lanes, searches);
    // Wide elements leave shared memory time to spare, so the first mapping that keeps up will do.
    const auto keeps_up = [&] { return best.cost <= larger<float>(element_bytes_, Arrays + 0.75F); };
    for (int d = 0; d < shape_.axes.rank && searches; ++d) {
      if (4 * layout.extent(d) < layout.extent(longest)) continue;
      for (int lanes = 1; lanes <= warp_size && lanes <= layout.extent(d) && !keeps_up(); lanes *= 2) {
        if (const mapping next = try_mapping(layout, d, lanes, true); next.cost < best.cost) best = next;
      }
    }
    return best;
  }

  [[nodiscard]] mapping try_mapping(const tile_layout<Arrays>& layout, int loop_axis, int lanes, bool is_rated) const {
    mapping m;
    m.loop_axis = loop_axis;
    const int length = layout.extent(loop_axis);
    m.near_phases = length >= lanes * tuning::usual_loop_lanes ? lanes : 1;
    int starts = m.near_phases;
    for (int d = 0; d < shape_.axes.rank; ++d) starts *= d == loop_axis ? 1 : layout.extent(d);
    for (int d = 0; d < shape_.axes.rank && m.outer_axis < 0 && length < tuning::short_loop * m.near_phases; ++d) {
      if (d != loop_axis && layout.extent(d) > 1 && 2 * starts >= request_.threads * layout.extent(d)) m.outer_axis = d;
    }
    const int outer_length = m.outer_axis < 0 ? 1 : layout.extent(m.outer_axis);
    starts /= outer_length;

    // The slowest thread takes some loops, each of which it must first find. Elements that are left over cost double.
    const auto steps_with = [&](int far_phases) {
      const index_t inner = ceil_div(length, m.near_phases * far_phases);
      const index_t each =
          (inner + inner % tuning::staged_unroll + tuning::loop_cost) * outer_length + tuning::place_cost;
      return ceil_div(starts * far_phases, request_.threads) * each;
    };
    const int most_phases = static_cast<int>(ceil_div(length, m.near_phases));
    m.far_phases = smaller(larger(request_.threads / starts, 1), most_phases);
    for (int rounds = 2; is_rated && rounds <= tuning::most_rounds; ++rounds) {
      const int phases = smaller(larger(rounds * request_.threads / starts, 1), most_phases);
      if (steps_with(phases) < steps_with(m.far_phases)) m.far_phases = phases;
    }

    warp_pattern warp;
    for_each_start_axis(
        m, [&](int d, int phases, int step) { warp.push_back(d, phases > 0 ? phases : layout.extent(d), step); });
    for (int a = 0; a < Arrays; ++a) {
      m.boxes[a] = layout.place(a, warp.axes, 0);
      if (is_rated) m.cost += pad_for_banks(layout, warp, a, m.boxes[a]);
      m.shared_bytes += m.boxes[a].room();
    }
    const int elements = starts / m.near_phases * length * outer_length;
    m.cost *= static_cast<float>(steps_with(m.far_phases) * request_.threads) / elements;
    return m;
  }

  /// Tries each padding that changes the banks, and gives the cost of the best.
  static float pad_for_banks(const tile_layout<Arrays>& layout, const warp_pattern& warp, int a, shared_box& box) {
    const int unpadded = box.bytes;
    float least = warp.passes(box.stride);
    for (int padding = 1; box.takes_padding && padding < banks * bank_bytes / chunk_bytes; ++padding) {
      const shared_box padded = layout.place(a, warp.axes, padding);
      const float for_size = tuning::padding_cost * (padded.bytes - unpadded) / unpadded;
      if (1 + for_size >= least) break;
      if (const float cost = warp.passes(padded.stride) + for_size; cost < least) {
        least = cost;
        box = padded;
      }
    }
    return least;
  }

  /// Calls visit(axis, phases, step) for the axes that number the starts, fastest first. Only the loop axis has phases.
  template <class Visit>
  void for_each_start_axis(const mapping& m, Visit visit) const {
    visit(m.loop_axis, m.near_phases, 1);
    for (int d = shape_.axes.rank - 1; d >= 0; --d) {
      if (d != m.loop_axis && d != m.outer_axis) visit(d, 0, 1);
    }
    visit(m.loop_axis, m.far_phases, m.near_phases);
  }

  void describe_loops(const tile_layout<Arrays>& layout, const mapping& m, tiled_plan<Arrays, Rank>& plan) const {
    const auto stride = [&](int d, int step) {
      typename tiled_plan<Arrays, Rank>::place offsets{shape_.axes.axes[d].stride[index_operand] * step, {}};
      for (int a = 0; a < Arrays; ++a) offsets.shared[a] = m.boxes[a].stride[d] * step;
      offsets.shared[plan.along_loop] = d == m.loop_axis ? step : 0;
      return offsets;
    };
    for_each_start_axis(m, [&](int d, int phases, int step) {
      plan.starts.push_back(phases > 0 ? tile_axis{phases} : layout.along[d], stride(d, step));
    });
    plan.loop = layout.along[m.loop_axis];
    plan.loop_step = stride(m.loop_axis, m.near_phases * m.far_phases);
    if (m.outer_axis < 0) return;
    plan.outer_loop = layout.along[m.outer_axis];
    plan.outer_step = stride(m.outer_axis, 1);
  }

  tile_shape<Arrays> shape_;
  int outputs_;
  tile_request request_;
  int element_bytes_ = 0; ///< of the arrays that are not broadcasts
  bool is_in_place_ = false;
};

} // namespace detail
GPUKIT_END_NAMESPACE
