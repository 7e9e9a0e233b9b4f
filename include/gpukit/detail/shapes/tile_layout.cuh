// Lays the tiles of a chosen shape out: their grid, and each array in shared memory.
#pragma once

#include <gpukit/detail/shapes/banks.cuh>
#include <gpukit/detail/shapes/tile_copy.cuh>
#include <gpukit/detail/shapes/tile_shape.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// The most that every supported GPU gives a block.
inline constexpr int most_shared_bytes = 64 << 10;

/// One array's part of a tile in shared memory.
struct shared_box {
  int stride[max_rank + 1];
  int run_axes;
  int run_bytes;
  int start_alignment;
  int below = 0; ///< bytes below the first element, because of negative strides
  int bytes;
  bool takes_padding = false;

  /// The most that it takes of a tile: both sides of its first element are rounded up to chunks, and one more follows.
  [[nodiscard]] int room() const { return bytes + 3 * chunk_bytes; }
};

enum class tiling : std::uint8_t {
  in_order, ///< tiles are numbered as the axes are given, which a reduction needs
  any_order,
  overlapping, ///< they may also compute some of each other's elements
};

template <int Arrays, int Operands = 1 + Arrays>
class tile_layout {
public:
  const tile_shape<Arrays, Operands>& shape;
  tile_axis along[max_rank + 1]; ///< with the halo

  /// The first `outputs` arrays are written.
  tile_layout(const tile_shape<Arrays, Operands>& chosen, int outputs, tiling allowed)
      : shape(chosen), outputs_(outputs) {
    for (int a = 0; a < Arrays; ++a) facts_[a] = examine(a);
    if (allowed == tiling::overlapping && outputs == 1) choose_halo();
    order_grid(allowed);
  }

  [[nodiscard]] index_t tiles() const { return tiles_; }
  [[nodiscard]] int extent(int d) const { return along[d].extent; }

  template <int Rank>
  void describe(tile_grid<Operands, Rank>& grid) const {
    grid.tiles = static_cast<int>(tiles_);
    for (int a = 0; a < Arrays; ++a) grid.origin.of[1 + a] = static_cast<index_t>(shape.arrays[a].address);
    for (const int d : grid_order_) {
      for (int o = 0; o < Operands; ++o) grid.stride[grid.rank][o] = shape.axes.axes[d].stride[o] * shape.extent[d];
      grid.tiles_along[grid.rank++] = divisor<int>(static_cast<int>(tiles_along_[d]));
    }
  }

  /// Strides that equal the array's modulo a chunk. The first long one that a warp's lanes differ along is made an odd
  /// number of chunks, to spread them over the banks, and then longer by `padding` chunks.
  [[nodiscard]] shared_box place(int a, unsigned lane_axes, int padding) const {
    const facts& array = facts_[a];
    shared_box box;
    for (int d = 0; d < shape.axes.rank; ++d) box.stride[d] = 0;
    box.run_axes = 0;
    box.start_alignment = array.start_alignment;
    box.bytes = box.run_bytes = shape.arrays[a].element_bytes;
    bool is_run = true;
    for (int i = 0; i < shape.memory_order[a].size; ++i) {
      const int d = shape.memory_order[a].axes[i];
      const bool spreads = !box.takes_padding && (lane_axes >> d & 1) != 0 && box.bytes >= sector_bytes;
      // A run is cut where its rows would crowd a few banks, unless that would leave edges to copy.
      const bool crowds = spreads && crowds_banks(box.bytes);
      const bool may_cut = array.reads_past_ends || (box.bytes | array.start_alignment) % sector_bytes == 0;
      is_run = is_run && i < array.run_axes && !(crowds && may_cut);
      int pitch = box.bytes;
      if (!is_run) {
        if (i < array.run_axes) box.start_alignment = smaller(box.start_alignment, box.run_bytes & -box.run_bytes);
        // Chunks that are read whole must not reach into the next run.
        const int gap = array.reads_past_ends ? chunk_bytes - smaller(box.start_alignment, chunk_bytes) : 0;
        pitch += gap + static_cast<int>((shape.spacing(a, d) - pitch - gap) & (chunk_bytes - 1));
        if (spreads) pitch += (padding + ((pitch + chunk_bytes / 2) / chunk_bytes + 1) % 2) * chunk_bytes;
        box.takes_padding = box.takes_padding || spreads;
      }
      box.stride[d] = shape.stride(a, d) < 0 ? -pitch : pitch;
      box.below += shape.stride(a, d) < 0 ? (extent(d) - 1) * pitch : 0;
      box.bytes += (extent(d) - 1) * pitch;
      if (!is_run) continue;
      box.run_axes = i + 1;
      box.run_bytes = box.bytes;
    }
    return box;
  }

  /// Puts the box at `shared`, which it then advances.
  template <int Rank>
  void describe(int a, const shared_box& box, int threads, int& shared, staged_array<Rank>& staged) const {
    const array_info& array = shape.arrays[a];
    staged.top_bytes = array.element_bytes;
    staged.is_flipped = false;
    staged.behind = 0;
    const int starts = box.start_alignment;
    for (int i = 0; i < shape.memory_order[a].size; ++i) {
      const int d = shape.memory_order[a].axes[i];
      if (i >= box.run_axes) {
        staged.runs.push_back(along[d], {shape.stride(a, d), {box.stride[d]}});
        continue;
      }
      if (staged.is_flipped) staged.behind += (staged.top.extent - 1) * staged.top_bytes;
      staged.top = along[d];
      staged.top_bytes = static_cast<int>(shape.spacing(a, d));
      staged.is_flipped = shape.stride(a, d) < 0;
    }
    staged.shared = shared + static_cast<int>(round_up(box.below, chunk_bytes));
    shared = staged.shared + static_cast<int>(round_up(box.bytes - box.below, chunk_bytes)) + chunk_bytes;

    staged.own_bytes = a == 0 && halo_ > 0 ? shape.extent[halo_axis_] * staged.top_bytes : 0;
    const bool is_short = box.run_bytes < chunk_bytes && box.run_bytes <= tuning::short_run_words * array.alignment &&
                          staged.own_bytes == 0;
    const int start_bytes = a < outputs_ ? sector_bytes : chunk_bytes;
    const int skew = start_bytes - smaller(starts, start_bytes);
    share_runs(is_short ? 0 : static_cast<int>(round_up(skew + box.run_bytes, start_bytes)) / chunk_bytes, threads,
               staged);
    staged.has_edges =
        !is_short && (starts | box.run_bytes | staged.top.last_extent * staged.top_bytes) % chunk_bytes != 0;
    find_safe_tiles(a, staged);
  }

private:
  struct facts {
    int run_axes;
    int start_alignment; ///< of every run's lowest byte, up to a sector
    bool reads_past_ends;
    int cut_axis; ///< where there are gaps, but the tile cuts the runs short along an axis; or else -1
  };

  [[nodiscard]] facts examine(int a) const {
    const auto footprint = shape.measure(a);
    index_t starts = static_cast<index_t>(shape.arrays[a].lowest()) | sector_bytes;
    index_t filled = shape.arrays[a].element_bytes; // as long as there are no gaps
    for (int i = 0; i < shape.memory_order[a].size; ++i) {
      const int d = shape.memory_order[a].axes[i];
      const index_t step = shape.spacing(a, d);
      // Tiles count from an axis's first place, which a negative stride makes the highest.
      if (i >= footprint.run_axes) {
        starts |= step;
      } else if (!shape.is_whole(d)) {
        starts |= step * shape.extent[d] | (shape.stride(a, d) < 0 ? step * shape.axes.axes[d].extent : 0);
      }
      filled = step == filled ? filled * shape.axes.axes[d].extent : 0;
    }
    const bool is_cut = filled == 0 && footprint.run_bytes >= sector_bytes && footprint.run_axes > 0 &&
                        footprint.next == shape.memory_order[a].axes[footprint.run_axes - 1];
    return {footprint.run_axes, static_cast<int>(starts & -starts), a >= outputs_ && (filled > 0 || is_cut),
            is_cut ? footprint.next : -1};
  }

  void choose_halo() {
    const auto footprint = shape.measure(0);
    const int d = footprint.next;
    if (d < 0 || footprint.run_axes == 0 || shape.memory_order[0].axes[footprint.run_axes - 1] != d) return;
    const auto halo = static_cast<int>(ceil_div(sector_bytes - facts_[0].start_alignment, shape.spacing(0, d)));
    if (shape.stride(0, d) < 0 || 3 * halo > shape.extent[d] || shape.extent[d] + halo >= shape.axes.axes[d].extent)
      return;
    halo_axis_ = d;
    halo_ = halo;
  }

  /// Tiles that are neighbours in memory run at about the same time, so that they find shared sectors in the cache.
  void order_grid(tiling allowed) {
    const auto add = [&](int d) {
      if (d < 0 || along[d].bit != 0 || tiles_along_[d] == 1) return;
      along[d].bit = 1U << grid_order_.size;
      grid_order_.push_back(d);
    };
    for (int d = 0; d < shape.axes.rank; ++d) {
      const int halo = d == halo_axis_ ? halo_ : 0;
      const index_t whole = shape.axes.axes[d].extent;
      tiles_along_[d] = shape.is_whole(d) ? 1 : ceil_div(whole - halo, shape.extent[d]);
      tiles_ *= tiles_along_[d];
      along[d] = {shape.extent[d] + halo, static_cast<int>(whole - (tiles_along_[d] - 1) * shape.extent[d]), 0};
    }
    const auto add_the_rest = [&] {
      for (int d = shape.axes.rank - 1; d >= 0; --d) add(d);
    };
    if (allowed == tiling::in_order) return add_the_rest();
    int next[Arrays];
    for (int a = 0; a < Arrays; ++a) next[a] = shape.measure(a).next;
    for (const int d : next) {
      if (d >= 0 && tiles_along_[d] <= tuning::tiles_within_cache) add(d);
    }
    for (const int d : next) add(d);
    add_the_rest();
  }

  /// Takes the way that gives each thread the longer loop. Short runs have no chunks.
  template <int Rank>
  static void share_runs(int chunks, int threads, staged_array<Rank>& staged) {
    const int places = staged.runs.outermost.along.extent;
    const int long_team = larger(threads / staged.runs.size(0) & -warp_size, warp_size);
    const int phases = smaller(larger(threads / (larger(chunks, 1) * staged.runs.inner_size), 1), places);
    const bool is_long = chunks * tuning::gain_along_run > long_team * larger(places / phases, 2);
    staged.loop = chunks > 0 ? run_loop::across : run_loop::short_runs;
    if (is_long) staged.loop = run_loop::along;
    staged.team = divisor<int>(is_long ? long_team : larger(chunks, 1));
    staged.phases = is_long ? places : phases;
    staged.loops = staged.team.value() * staged.runs.inner_size * staged.phases;
    staged.step.advance(staged.runs.outermost.stride, staged.phases);
  }

  /// Those for which a chunk on each side of every run lies within the array.
  template <int Rank>
  void find_safe_tiles(int a, staged_array<Rank>& staged) const {
    const array_info& array = shape.arrays[a];
    staged.first_safe = staged.safe_bytes = 0;
    staged.gapped_axis_bit = 0;
    if (!facts_[a].reads_past_ends) return;
    if (const int d = facts_[a].cut_axis; d >= 0) {
      const int beyond_others = along[d].last_extent - (extent(d) - shape.extent[d]); // a halo reaches into the last
      if (beyond_others * shape.spacing(a, d) >= chunk_bytes) staged.safe_bytes = UINTPTR_MAX; // any origin will do
      staged.gapped_axis_bit = along[d].bit;
      return;
    }
    index_t first = round_up(static_cast<index_t>(array.lowest()), chunk_bytes);
    index_t last = (array.lowest() + array.span_bytes()) / chunk_bytes * chunk_bytes - array.element_bytes;
    for (const int d : shape.memory_order[a]) {
      const index_t reach = (extent(d) - 1) * shape.stride(a, d);
      (reach < 0 ? first : last) -= reach;
    }
    staged.first_safe = first;
    staged.safe_bytes = larger<index_t>(last - first + 1, 0);
  }

  int outputs_;
  facts facts_[Arrays];
  int halo_axis_ = -1;
  int halo_ = 0;
  index_t tiles_ = 1;
  index_t tiles_along_[max_rank + 1];
  axis_order grid_order_;
};

} // namespace detail
GPUKIT_END_NAMESPACE
