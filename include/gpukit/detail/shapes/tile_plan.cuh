// Where the elements of a tile are, in memory and in shared memory.
//
// A tile is a box of the index space. A block copies each array's part of it as runs, the stretches that are contiguous
// in that array, whatever the other arrays' order. Shared memory has strides of its own, which equal those of memory
// modulo 16. So each element keeps its place within a 16-byte chunk, and chunks move whole at any alignment:
//
//     memory, stride 41     |..aaaaaaaaaaaaaa|aaaaaa..........|...........bbbbb|bbbbbbbbbbbbbbb.|
//     shared, stride 25     |..aaaaaaaaaaaaaa|aaaaaa.....bbbbb|bbbbbbbbbbbbbbb.|
#pragma once

#include <gpukit/detail/shapes/axis_counter.cuh>
#include <gpukit/detail/shapes/flat_walk.cuh>
#include <gpukit/detail/tuning/tiles.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

inline constexpr int chunk_bytes = widest_access;

/// Calls take(d) for d below `count`, which is at most Most. The first axes are the common ones, and cost half as much
/// where the compiler knows which they are.
template <int Most, class Take>
__host__ __device__ void for_each_axis(int count, Take take) {
  if (Most < 1 || count < 1) return;
  take(0);
  if (Most < 2 || count < 2) return;
  take(1);
  GPUKIT_UNROLL(1)
  for (int d = 2; Most > 2 && d < count; ++d) take(d);
}

/// Tiles have the same extents, but for the last along each axis.
struct tile_axis {
  int extent = 1;
  int last_extent = 1;
  unsigned bit = 0; ///< this axis's in a tile_place

  [[nodiscard]] __host__ __device__ int extent_at(unsigned is_last) const {
    return (is_last & bit) != 0 ? last_extent : extent;
  }
};

template <int Operands>
struct tile_place {
  offsets<Operands> origin; ///< the index of the tile's first element, and its address in each array
  unsigned is_first;        ///< a bit for each axis
  unsigned is_last;
};

/// Numbers the tiles along the axes that have several, the fastest axis first.
template <int Operands, int Rank>
struct tile_grid {
  int tiles = 1;
  int rank = 0;
  offsets<Operands> origin{};
  divisor<int> tiles_along[Rank];
  index_t stride[Rank][Operands];

  [[nodiscard]] __host__ __device__ tile_place<Operands> place(int tile) const {
    tile_place<Operands> at{origin, 0, 0};
    const auto take = [&](int d) {
      const auto [rest, coordinate] = tiles_along[d].divide(tile);
      at.origin.advance(stride[d], static_cast<unsigned>(coordinate));
      at.is_first |= coordinate == 0 ? 1U << d : 0;
      at.is_last |= coordinate + 1 == tiles_along[d].value() ? 1U << d : 0;
      tile = rest;
    };
    for_each_axis<Rank>(rank, take);
    return at;
  }
};

/// One offset that may be long, and some that stay within shared memory.
template <int Count>
struct tile_offsets {
  index_t global;
  int shared[Count];

  __host__ __device__ void advance(const tile_offsets& stride, int count) {
    global += stride.global * static_cast<unsigned>(count);
    for (int i = 0; i < Count; ++i) shared[i] += stride.shared[i] * count;
  }
};

/// A step, and its first multiples in each array. A load or a store can add those for free if they are constants.
template <class Offsets, int Arrays, int Count>
struct tile_step : Offsets {
  int times[Arrays][Count];

  tile_step() = default;
  tile_step(const Offsets& step) : Offsets(step) { // NOLINT(google-explicit-constructor)
    for (int a = 0; a < Arrays; ++a) {
      for (int i = 0; i < Count; ++i) times[a][i] = i * step.shared[a];
    }
  }
};

/// An axis_counter within a tile, where the last tile along an axis lacks some of the places.
template <class Offsets, int Rank>
class tile_counter {
public:
  /// Adds an axis outside the others.
  void push_back(const tile_axis& along, const Offsets& stride) {
    if (along.extent == 1) return;
    if (outermost.along.extent > 1) inner_[inner_axes_++] = {outermost, small_divisor(outermost.along.extent)};
    inner_size *= outermost.along.extent;
    outermost = {along, stride};
  }

  [[nodiscard]] __host__ __device__ int size(unsigned is_last) const {
    return inner_size * outermost.along.extent_at(is_last);
  }

  /// Moves `at` to a place, and says whether the tile has it along the inner axes. Leaves the outermost coordinate in
  /// `count`.
  __host__ __device__ bool locate(int& count, unsigned is_last, Offsets& at) const {
    unsigned past_last = 0;
    for_each_axis<Rank - 1>(inner_axes_, [&](int d) {
      const inner_entry& inner = inner_[d];
      const int outer = inner.by_extent.quotient(count);
      const int coordinate = count - outer * inner.along.extent;
      past_last |= coordinate >= inner.along.last_extent ? inner.along.bit : 0;
      at.advance(inner.stride, coordinate);
      count = outer;
    });
    at.advance(outermost.stride, count);
    return (past_last & is_last) == 0;
  }

  struct entry {
    tile_axis along;
    Offsets stride;
  };
  entry outermost{};
  int inner_size = 1;

private:
  struct inner_entry : entry {
    small_divisor by_extent;
  };

  int inner_axes_ = 0;
  inner_entry inner_[larger(Rank - 1, 2)];
};

/// What a thread loops over, to copy its share of the runs.
enum class run_loop : std::uint8_t {
  along,      ///< chunks of one long run
  across,     ///< the same chunk of several runs
  short_runs, ///< whole runs of a few words
};

/// How one array's part of a tile is cut into runs, and where they lie in shared memory.
template <int Rank>
struct staged_array {
  tile_counter<tile_offsets<1>, Rank> runs;
  tile_axis top;   ///< the outermost axis of a run, and the only one that a tile may cut short
  int top_bytes;   ///< for each place along it
  bool is_flipped; ///< whether its stride is negative
  int behind;      ///< bytes of a run below its first element, because of other negative strides
  int shared;      ///< the chunk of the tile's first element

  run_loop loop;
  divisor<int> team;      ///< the threads that share a run
  int loops;              ///< of all threads together
  int phases;             ///< teams that take the outermost axis of `runs` in turn
  tile_offsets<1> step{}; ///< from one of a team's runs to its next
  bool has_edges;         ///< whether a run can begin or end within a chunk

  /// An input is read by whole chunks, past the ends of runs, where that stays within it. Without gaps, that is if the
  /// tile's origin is in this range. With gaps, it is unless the tile is first or last along the axis with this bit.
  std::uintptr_t first_safe;
  std::uintptr_t safe_bytes;
  unsigned gapped_axis_bit;

  /// A sector that two blocks each write a part of costs a read of memory. So the tiles of an output overlap by a halo,
  /// and hand over at the first sector boundary after this many bytes of a run. Without a halo, it is 0.
  int own_bytes;

  [[nodiscard]] __host__ __device__ int shared_at(index_t origin) const {
    return shared + (static_cast<int>(origin) & (chunk_bytes - 1));
  }
};

} // namespace detail
GPUKIT_END_NAMESPACE
