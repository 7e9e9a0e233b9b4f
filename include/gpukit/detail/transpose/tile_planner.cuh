// Chooses the tiles of a move. tile_map.cuh explains cores, groups, lines, windows and runs.
#pragma once

#include <gpukit/detail/transpose/tile_map.cuh>

#include <cmath>
#include <optional>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

inline constexpr int long_line_bytes = 8192; // a line that gains nothing from another axis
inline constexpr int max_tile_runs = 512;    // bounds the tables of runs

struct tile_request {
  int bytes;
  int step[2] = {0, 0}; ///< of a caller's own tile, for each side
  bool in_place = false;
};

/// One way to cut a move into tiles. Sets of axes are bit masks.
struct tile_cut {
  struct side {
    int core_axes = 0; ///< how many of the side's chain are in the core, and how many in the line
    int line_axes = 0;
    index_t core_bytes = 0;
    index_t extent = 1;
    int step = 1;

    [[nodiscard]] index_t line_bytes() const { return core_bytes * extent; }
    [[nodiscard]] index_t run_bytes() const { return core_bytes * step; }
  };

  unsigned core = 0;
  index_t core_bytes = 0;
  bool shared_group = false;
  side sides[2];
  float cost = INFINITY;
};

class tile_planner {
public:
  tile_planner(const word_move& move, const tile_request& request) : move_(move), request_(request) {
    for (const int s : {reading, writing}) chains_[s] = find_chain(s);
  }

  /// Nothing if the runs are not worth a tile.
  [[nodiscard]] std::optional<tile_plan> plan() const {
    const tile_cut best = request_.step[reading] > 0 ? requested_cut() : cheapest_cut();
    if (best.cost == INFINITY) return std::nullopt;
    return build(best);
  }

private:
  /// The axes that follow each other in one side's memory without a gap, innermost first.
  struct chain {
    int length = 0;
    int axis[max_move_rank]{};
    index_t bytes = 0;

    [[nodiscard]] unsigned prefix(int count) const {
      unsigned axes = 0;
      for (int i = 0; i < smaller(count, length); ++i) axes |= 1U << axis[i];
      return axes;
    }
    [[nodiscard]] int position(int d) const {
      int i = 0;
      while (i < length && axis[i] != d) ++i;
      return i;
    }
  };

  static bool has(unsigned axes, int d) { return (axes >> d & 1) != 0; }
  static index_t alignment(index_t bytes) { return smaller<index_t>(bytes & -bytes, sector_bytes); }
  static index_t round_up(index_t n, index_t power_of_two) { return (n + power_of_two - 1) & -power_of_two; }
  [[nodiscard]] const axis<2>& at(int d) const { return move_.axes.axes[d]; }

  [[nodiscard]] chain find_chain(int s) const {
    chain found{0, {}, move_.word_bytes};
    for (int d = move_.axes.rank - 1; d >= 0; --d) {
      if (at(d).stride[s] != found.bytes) continue;
      found.axis[found.length++] = d;
      found.bytes *= at(d).extent;
      d = move_.axes.rank; // the next one may be anywhere
    }
    return found;
  }

  /// The core is the words of an element, and the windows are the caller's.
  [[nodiscard]] tile_cut requested_cut() const {
    tile_cut cut = make_cut(chains_[reading].prefix(1) & chains_[writing].prefix(1), false);
    if (cut.cost == INFINITY) return cut;
    for (const int s : {reading, writing}) {
      cut.sides[s].step = static_cast<int>(smaller<index_t>(smaller(request_.step[s], 1 << 12), cut.sides[s].extent));
    }
    return cut;
  }

  /// The lines grow apart until they meet in some axis. Either they stop before it, or they share it as their group,
  /// or the core takes it and they go on.
  [[nodiscard]] tile_cut cheapest_cut() const {
    for (const chain& c : chains_) {
      if (c.length < move_.axes.rank && c.bytes < 2 * sector_bytes) return {}; // gaps cut every run short
    }
    tile_cut best = make_cut(0, false);
    const auto consider = [&](const tile_cut& cut) {
      if (cut.cost < best.cost) best = cut;
    };
    for (int out = 0; out < chains_[writing].length; ++out) {
      const int meeting = chains_[writing].axis[out];
      if (at(meeting).stride[writing] > request_.bytes) break;
      const int in = chains_[reading].position(meeting);
      if (in == chains_[reading].length || at(meeting).stride[reading] > request_.bytes) continue;
      const unsigned inside = chains_[reading].prefix(in) | chains_[writing].prefix(out);
      consider(make_cut(inside, true));
      consider(make_cut(inside | 1U << meeting, false));
    }
    return best;
  }

  [[nodiscard]] tile_cut make_cut(unsigned core, bool shared_group) const {
    tile_cut cut{core, move_.word_bytes, shared_group, {}};
    for (int d = 0; d < move_.axes.rank; ++d) cut.core_bytes *= has(core, d) ? at(d).extent : 1;
    if (cut.core_bytes > request_.bytes) return cut;
    for (const int s : {reading, writing}) {
      tile_cut::side& side = cut.sides[s];
      side.core_bytes = move_.word_bytes;
      while (side.core_axes < chains_[s].length && has(core, chains_[s].axis[side.core_axes])) {
        side.core_bytes *= at(chains_[s].axis[side.core_axes++]).extent;
      }
      side.line_axes = side.core_axes;
      if (cut.core_bytes > side.core_bytes * max_tile_runs) return cut;
    }
    grow_groups(cut);
    if (lay_out(cut, 1).levels > tile_layout::max_levels) return cut;
    size_windows(cut);
    cut.cost = cost(cut);
    return cut;
  }

  /// The shorter line takes the next axis, until both are long or blocked.
  void grow_groups(tile_cut& cut) const {
    unsigned taken = cut.core;
    const auto can_grow = [&](int s) {
      const tile_cut::side& side = cut.sides[s];
      return side.line_axes < chains_[s].length && !has(taken, chains_[s].axis[side.line_axes]) &&
             (side.extent == 1 || side.line_bytes() < long_line_bytes);
    };
    const auto grow = [&](int s) {
      const int d = chains_[s].axis[cut.sides[s].line_axes++];
      cut.sides[s].extent *= at(d).extent;
      taken |= 1U << d;
    };
    if (cut.shared_group) {
      for (const int s : {reading, writing}) grow(s);
      return;
    }
    while (can_grow(reading) || can_grow(writing)) {
      const bool input_is_shorter =
          4 * cut.sides[reading].line_bytes() < cut.sides[writing].line_bytes() || cut.sides[reading].extent == 1;
      grow(can_grow(reading) && (input_is_shorter || !can_grow(writing)) ? reading : writing);
    }
  }

  /// At most `most`, in whole sectors if that can be, and such that the last window is nearly full.
  static int even_step(const tile_cut::side& side, index_t most) {
    if (side.extent <= most) return static_cast<int>(side.extent);
    index_t quantum = sector_bytes / alignment(side.core_bytes);
    if (2 * quantum > most) quantum = 1;
    return static_cast<int>(round_up(ceil_div(side.extent, ceil_div(side.extent, most & -quantum)), quantum));
  }

  void size_windows(tile_cut& cut) const {
    auto& [in, out] = cut.sides;
    const index_t room = request_.bytes / cut.core_bytes;
    if (cut.shared_group) {
      in.step = out.step = even_step(out, room);
      return;
    }
    // Each index of one window brings runs on the other side.
    const index_t most_in = smaller(room, max_tile_runs * out.core_bytes / cut.core_bytes);
    const index_t most_out = smaller(room, max_tile_runs * in.core_bytes / cut.core_bytes);
    // Input runs are at least as long as output runs, because short reads lose more than short writes.
    const index_t balanced = index_t{1} << (63 - __builtin_clzll(4 * room * out.core_bytes / in.core_bytes | 1)) / 2;
    const index_t wanted = larger(balanced, room / smaller(out.extent, most_out));
    in.step = even_step(in, smaller(wanted, most_in));
    out.step = even_step(out, smaller(room / in.step, most_out));
  }

  /// Has every bit that the address of one of a side's runs may have, halos aside.
  [[nodiscard]] index_t starts(const tile_cut& cut, int s) const {
    const tile_cut::side& side = cut.sides[s];
    const unsigned line = chains_[s].prefix(side.line_axes);
    auto bits = static_cast<index_t>(move_.address[s]) | sector_bytes;
    for (int d = 0; d < move_.axes.rank; ++d) bits |= has(line, d) ? 0 : at(d).stride[s];
    return side.step < side.extent ? bits | side.run_bytes() : bits;
  }

  [[nodiscard]] index_t output_alignment(const tile_cut& cut) const { return alignment(starts(cut, writing)); }

  [[nodiscard]] int halo(const tile_cut& cut) const {
    const tile_cut::side& out = cut.sides[writing];
    if (request_.in_place || out.step == out.extent || out.core_bytes > 128) return 0;
    return static_cast<int>(ceil_div(sector_bytes - output_alignment(cut), out.core_bytes));
  }

  /// Overheads as a share of the bytes that move.
  [[nodiscard]] float cost(const tile_cut& cut) const {
    const auto& [in, out] = cut.sides;
    constexpr float run_cost = 12; // each in the bytes that could move instead
    constexpr float ragged_cost = 64;
    constexpr float tile_cost = 1024;
    const auto per = [](float overhead, index_t bytes) { return overhead / static_cast<float>(bytes); };
    const index_t tile_bytes = cut.core_bytes * out.step * (cut.shared_group ? 1 : in.step);
    float sum = per(run_cost, in.run_bytes()) + per(run_cost, out.run_bytes()) + per(tile_cost, tile_bytes);
    if (output_alignment(cut) < sector_bytes) {
      const int extra = halo(cut);
      sum += per(ragged_cost, extra > 0 ? out.line_bytes() : out.run_bytes()) + per(0.3F * extra, out.step);
    }
    return sum;
  }

  [[nodiscard]] tile_layout lay_out(const tile_cut& cut, int pitch) const {
    const auto& [in, out] = cut.sides;
    const unsigned in_line = chains_[reading].prefix(in.line_axes);
    tile_layout layout{pitch, 0, move_.word_bytes, {}, 0, 0};
    index_t words_below = 1;
    index_t next_row = pitch;
    index_t even_stride = 0; // the stride that would continue the level below
    bool was_across = false;
    for (int i = 0; i < smaller(out.core_axes + 1, out.line_axes); ++i) {
      const int d = chains_[writing].axis[i];
      const bool across = !has(in_line, d); // rows are in the output's order
      const index_t stride = across ? next_row : at(d).stride[reading];
      if (i == 0) {
        layout.stride = static_cast<int>(stride);
        layout.levels = 1;
      } else if (!(across && was_across) && layout.levels++ < tile_layout::max_levels) {
        layout.upper[layout.levels - 2] = {UINT32_MAX / static_cast<unsigned>(words_below) + 1,
                                           static_cast<int>(stride - even_stride)};
      }
      words_below *= at(d).extent;
      even_stride = stride * at(d).extent;
      if (across) next_row = even_stride;
      was_across = across;
    }
    const int cell = cell_bytes(move_.word_bytes);
    const int bank_bits = __builtin_ctz(128 / cell);
    const int lane_cells = layout.stride * piece_bytes / move_.word_bytes / cell;
    const int even_bits = __builtin_ctz(lane_cells | 1 << 16);
    layout.swizzle_shift = larger(bank_bits, even_bits);
    layout.swizzle_mask = ((1 << smaller(bank_bits, even_bits)) - 1) * cell;
    return layout;
  }

  /// Halves the windows until the tile fits in shared memory.
  [[nodiscard]] std::optional<tile_plan> build(tile_cut cut) const {
    auto& [in, out] = cut.sides;
    const int extra = halo(cut);
    const index_t core_runs[2] = {cut.core_bytes / in.core_bytes, cut.core_bytes / out.core_bytes};
    const index_t in_runs = core_runs[reading] * (cut.shared_group ? 1 : out.step + extra);
    const index_t out_runs = core_runs[writing] * (cut.shared_group ? 1 : in.step);
    const int cell = cell_bytes(move_.word_bytes);
    const index_t in_bytes = in.run_bytes() + (cut.shared_group ? extra * in.core_bytes : 0);
    const index_t pitch = round_up(in_bytes, cell) | cell; // an odd number of cells
    const index_t data_bytes = round_up(in_runs * pitch, 128);
    const index_t shared_bytes =
        data_bytes + round_up(out_runs * sizeof(output_run) + in_runs * sizeof(input_run), 128);
    if (shared_bytes * (request_.in_place ? 2 : 1) > default_shared_bytes) {
      if (in.step == 1 && out.step == 1) return std::nullopt;
      for (tile_cut::side& side : cut.sides) side.step = (side.step + 1) / 2;
      return build(cut);
    }

    tile_plan plan{};
    plan.word_bytes = move_.word_bytes;
    plan.shared_group = cut.shared_group;
    plan.halo = extra;
    plan.dense = chains_[reading].length == move_.axes.rank;
    plan.readable_bytes = plan.dense ? chains_[reading].bytes : in.line_bytes();
    plan.layout = lay_out(cut, static_cast<int>(pitch));
    plan.data_bytes = static_cast<int>(data_bytes);
    plan.input_runs = static_cast<int>(in_runs);
    plan.output_runs = static_cast<int>(out_runs);
    plan.shared_bytes = static_cast<int>(shared_bytes);

    const index_t in_starts = alignment(starts(cut, reading) | (cut.shared_group ? extra * in.core_bytes : 0));
    const index_t in_lead = larger<index_t>(piece_bytes - larger<index_t>(in_starts, cell), 0);
    const index_t out_lead = extra > 0 ? 0 : sector_bytes - output_alignment(cut);
    const index_t pieces[2] = {ceil_div(in_lead + in_bytes, piece_bytes),
                               round_up(out_lead + out.run_bytes(), sector_bytes) / piece_bytes};
    const index_t tiles[2] = {cut.shared_group ? 1 : ceil_div(in.extent, in.step),
                              ceil_div(out.extent + extra, out.step)};
    const unsigned lines[2] = {chains_[reading].prefix(in.line_axes), chains_[writing].prefix(out.line_axes)};
    index_t all_tiles = tiles[reading] * tiles[writing];
    for (int d = 0; d < move_.axes.rank; ++d) all_tiles *= has(lines[reading] | lines[writing], d) ? 1 : at(d).extent;
    const index_t most_runs =
        cut.shared_group ? 0 : larger(core_runs[reading] * out.extent, core_runs[writing] * in.extent);
    if (larger(all_tiles, most_runs) > INT32_MAX) return std::nullopt;
    plan.tiles = static_cast<int>(all_tiles);
    tile_side sides[2];
    for (const int s : {reading, writing}) {
      const int begin = plan.axes.size();
      for (int i = 0; i < cut.sides[1 - s].line_axes; ++i) {
        if (const int d = chains_[1 - s].axis[i]; !has(lines[s], d)) plan.axes.push_back(at(d));
      }
      sides[s] = {move_.address[s],
                  cut.sides[s].extent,
                  cut.sides[s].step,
                  static_cast<int>(cut.sides[s].core_bytes),
                  static_cast<int>(core_runs[s]),
                  {begin, plan.axes.size()},
                  divisor<int>(static_cast<int>(pieces[s])),
                  divisor<int>(static_cast<int>(tiles[s]))};
    }
    plan.in = sides[reading];
    plan.out = sides[writing];
    plan.outer.begin = plan.axes.size();
    for (int d = move_.axes.rank - 1; d >= 0; --d) {
      if (has(lines[reading] | lines[writing], d)) continue;
      plan.axes.push_back(at(d));
    }
    plan.outer.end = plan.axes.size();
    return plan;
  }

  const word_move& move_;
  tile_request request_;
  chain chains_[2];
};

} // namespace detail
GPUKIT_END_NAMESPACE
