// Chooses the extents of a tile. It starts as one element, and grows along whichever axis lengthens the runs that are
// shortest: fourfold at first, and then twofold. A transpose of floats ends at 64 x 64.
#pragma once

#include <gpukit/detail/shapes/tile_plan.cuh>

#include <cmath>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Some axes of a list, by their numbers.
struct axis_order {
  int size = 0;
  std::uint8_t axes[max_rank + 1];

  void push_back(int d) { axes[size++] = static_cast<std::uint8_t>(d); }
  [[nodiscard]] const std::uint8_t* begin() const { return axes; }
  [[nodiscard]] const std::uint8_t* end() const { return axes + size; }
};

/// The bytes of a tile, for a call that moves this many.
inline int tile_bytes_for(index_t call_bytes, int most) {
  const index_t for_every_sm = ceil_power_of_two(call_bytes / tuning::wanted_tiles);
  return static_cast<int>(smaller<index_t>(larger<index_t>(for_every_sm, tuning::least_tile_bytes), most));
}

/// How much an array gains from longer runs. Narrow elements need more of them to fill a sector.
inline float run_weight(const array_info& array, bool is_input) {
  return (is_input ? tuning::input_run_weight : 1) / std::sqrt(static_cast<float>(array.element_bytes));
}

/// The extents of a tile over `axes`, whose operands 1 to Arrays are `arrays`.
template <int Arrays, int Operands = 1 + Arrays>
class tile_shape {
public:
  const axis_list<Operands>& axes;
  const array_info* arrays;
  int extent[max_rank + 1];
  axis_order memory_order[Arrays]; ///< each array's axes from its shortest stride up, without those that repeat it

  tile_shape(const axis_list<Operands>& all, const array_info* described) : axes(all), arrays(described) {
    for (int d = 0; d < axes.rank; ++d) extent[d] = 1;
    for (int a = 0; a < Arrays; ++a) {
      axis_order& order = memory_order[a];
      for (int d = axes.rank - 1; d >= 0; --d) {
        if (stride(a, d) == 0) continue;
        int place = order.size++;
        for (; place > 0 && spacing(a, order.axes[place - 1]) > spacing(a, d); --place)
          order.axes[place] = order.axes[place - 1];
        order.axes[place] = static_cast<std::uint8_t>(d);
      }
    }
  }

  [[nodiscard]] index_t stride(int array, int d) const { return axes.axes[d].stride[1 + array]; }
  [[nodiscard]] index_t spacing(int array, int d) const { return magnitude(stride(array, d)); }
  [[nodiscard]] bool is_whole(int d) const { return extent[d] == axes.axes[d].extent; }

  /// What a tile takes of one array.
  struct footprint {
    int run_axes = 0; ///< how many of the array's first axes make a run
    int run_bytes;
    int runs = 1;
    int stretches = 1; ///< like runs, but they go on across gaps
    int next = -1;     ///< the first axis that is not whole
  };

  [[nodiscard]] footprint measure(int array) const {
    footprint f{0, arrays[array].element_bytes};
    bool is_run = true;
    for (const int d : memory_order[array]) {
      is_run = is_run && f.next < 0 && spacing(array, d) == f.run_bytes;
      (is_run ? f.run_bytes : f.runs) *= extent[d];
      f.run_axes += is_run ? 1 : 0;
      if (f.next >= 0) f.stretches *= extent[d];
      if (f.next < 0 && !is_whole(d)) f.next = d;
    }
    return f;
  }

  /// Grows until the arrays' parts have about this many bytes. most(d) limits an axis, given the others as they are.
  template <class Most>
  void grow(int bytes, const float* weights, Most most) {
    for (int grown = -1, before = 0;;) {
      const choice next = choose(weights, most);
      if (next.bytes > bytes && grown >= 0) {
        extent[grown] = larger(before, static_cast<int>(index_t{extent[grown]} * bytes / next.bytes));
        break;
      }
      if (next.along < 0 || next.bytes == bytes) break;
      grown = next.along;
      before = extent[grown];
      // An axis that is nearly covered is taken whole, so that runs can go on into the next.
      const int doubled = 2 * before * (next.bytes * tuning::far_below_tile < bytes ? 2 : 1);
      extent[grown] = 2 * most(grown) <= 3 * doubled ? static_cast<int>(most(grown)) : doubled;
    }
    even_out();
  }

  /// Halves the longest side, or says that there is none.
  bool shrink() {
    int longest = 0;
    for (int d = 1; d < axes.rank; ++d) longest = extent[d] > extent[longest] ? d : longest;
    if (extent[longest] == 1) return false;
    extent[longest] = (extent[longest] + 1) / 2;
    return true;
  }

private:
  struct choice {
    int along;
    int bytes; ///< of the tile as it is
  };

  /// An array gains from longer runs, and a broadcast also from an axis that repeats it.
  template <class Most>
  [[nodiscard]] choice choose(const float* weights, Most most) const {
    choice best{-1, 0};
    float most_gain = 0;
    const auto consider = [&](int d, float gain) {
      if (gain <= most_gain || extent[d] >= most(d)) return;
      best.along = d;
      most_gain = gain;
    };
    for (int a = 0; a < Arrays; ++a) {
      const footprint f = measure(a);
      const int bytes = f.runs * larger(f.run_bytes, f.runs > 1 ? tuning::least_run_room : 0);
      best.bytes += bytes;
      // Only the next axis makes its runs longer. Where that may not grow, a later one at least fills the tile.
      float gain = weights[a] * f.stretches;
      for (const int d : memory_order[a]) {
        consider(d, gain);
        if (!is_whole(d)) gain = smaller(gain, 1.0F) / 16;
      }
      for (int d = axes.rank - 1; d >= 0 && memory_order[a].size < axes.rank; --d) {
        if (stride(a, d) == 0) consider(d, bytes / tuning::broadcast_bytes_per_run);
      }
    }
    // An axis that repeats every array takes no room, but still takes time, and must stay within a small_divisor.
    int places = 1;
    for (int d = 0; d < axes.rank; ++d) places *= extent[d];
    best.bytes = larger(best.bytes, places);
    return best;
  }

  /// Makes the last tile along each axis nearly full, and where it can, runs of whole sectors.
  void even_out() {
    int quantum[max_rank + 1];
    for (int d = 0; d < axes.rank; ++d) quantum[d] = 1;
    for (int a = 0; a < Arrays; ++a) {
      const int d = measure(a).next;
      if (d < 0) continue;
      const index_t step = spacing(a, d);
      const int for_sector = sector_bytes / static_cast<int>(smaller<index_t>(step & -step, sector_bytes));
      if (for_sector <= extent[d]) quantum[d] = larger(quantum[d], for_sector);
    }
    for (int d = 0; d < axes.rank; ++d) {
      if (extent[d] == 1 || is_whole(d)) continue;
      const index_t whole = axes.axes[d].extent;
      const index_t even = ceil_div(whole, ceil_div(whole, extent[d] & -quantum[d]));
      extent[d] = static_cast<int>(smaller((even + quantum[d] - 1) & -quantum[d], whole));
    }
  }
};

} // namespace detail
GPUKIT_END_NAMESPACE
