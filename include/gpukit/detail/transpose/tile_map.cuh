// Where each word of a tile is: in the input, in shared memory and in the output.
//
// A tile is read as contiguous runs of the input and written as contiguous runs of the output. It spans
//   - the core: the few innermost axes that it takes whole, such as the channels of a pixel;
//   - on each side, a window of that side's group: the axes that follow the core in memory, as one flat index.
// The core and a whole group are a line, and a run is the part of a line in the window. In a plain matrix the core is
// empty and the groups are the columns and the rows. In an N x 3 matrix the core is the 3 and both groups are the N.
#pragma once

#include <gpukit/detail/transpose/move.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

inline constexpr int piece_bytes = widest_access; // what a thread loads or stores at once

/// Shared memory is written and swizzled in cells: a bank's width, or a word if that is wider.
__host__ __device__ constexpr int cell_bytes(int word_bytes) { return larger(word_bytes, 4); }

/// Shared memory holds the input runs one after another, `pitch` bytes apart.
struct tile_layout {
  static constexpr int max_levels = 6;

  /// An output run steps through shared memory like an odometer. Each level past the first adds a jump for each
  /// time that the levels below it have wrapped.
  struct level {
    unsigned reciprocal; ///< 2^32 over the words below this level, rounded up: exact for any tile that fits
    int jump;
  };

  int pitch;
  int levels;
  int stride;
  level upper[max_levels - 1];
  int swizzle_shift;
  int swizzle_mask;

  /// Where a word of the output run that starts at `column` is. Precondition: Levels >= levels.
  template <int Levels>
  [[nodiscard]] __host__ __device__ int offset(int column, int position) const {
    int bytes = column + position * stride;
    for (int l = 0; l + 1 < Levels; ++l) {
      const auto wraps = static_cast<int>(std::uint64_t{upper[l].reciprocal} * static_cast<unsigned>(position) >> 32);
      bytes = opaque(bytes) + wraps * upper[l].jump;
    }
    return bytes;
  }

  /// Lanes that are an even number of banks apart would share banks, so the address bits in which they differ are
  /// folded into the bank's:
  ///
  ///     ... d d d . . | b b b b b | . .        b: the bank
  ///         `--------------^^^^^               d: as many bits as the lanes' distance has factors of two
  [[nodiscard]] __host__ __device__ int swizzled(int bytes) const {
    return bytes ^ (bytes >> swizzle_shift & swizzle_mask);
  }
};

/// How one side is cut into runs.
struct tile_side {
  std::uintptr_t address;
  index_t extent;      ///< of the group
  int step;            ///< the length of a window
  int core_bytes;      ///< of a run, for each index of its window
  int core_runs;       ///< for each index of the other side's window
  axis_span runs;      ///< what numbers the runs: the rest of the core, then the other side's group
  divisor<int> pieces; ///< a run's accesses, at most
  divisor<int> tiles;  ///< windows in the group
};

/// The part of one side that a tile covers.
struct tile_window {
  std::uintptr_t origin; ///< the line that the offsets of the runs count from
  index_t first;         ///< in the group
  int first_run;
  int run_bytes;
  int runs;
};

struct tile_place {
  tile_window in;
  tile_window out;
  int halo; ///< how much of the output window is the previous tile's
};

/// The aligned pieces that cover a run, as far as they stay inside the view. Offsets count bytes from the run's start.
///
///     memory   |  piece  |  piece  |  piece  |
///     run         [                       ]
///              first                      end
struct alignas(16) input_run {
  std::uintptr_t address; ///< of the first piece, plus the bytes by which the run's cells are off the memory's
  int first;
  int end;
};

/// Positions count words from the start of the window.
struct alignas(16) output_run {
  std::uintptr_t sector; ///< where the first piece goes
  std::uint16_t column;  ///< where position 0 is in shared memory
  std::uint16_t begin;
  std::uint16_t end;
  std::uint16_t lead; ///< words from the sector's start to `begin`
};

struct tile_plan {
  int word_bytes;
  tile_side in;
  tile_side out;
  bool shared_group; ///< whether both groups are the same axis, and so both windows the same window

  /// A sector that two tiles each write a part of costs a read of memory. With a halo, output runs begin and end on
  /// sector boundaries instead, and a tile also loads this many indices before its window to make that possible.
  int halo;

  int tiles;
  bool dense;             ///< whether the input has no gaps
  index_t readable_bytes; ///< of the whole input if so, otherwise of a line
  axis_table axes;
  axis_span outer;
  tile_layout layout;
  int data_bytes; ///< of shared memory; the tables of runs follow
  int input_runs; ///< in a tile, at most
  int output_runs;
  int shared_bytes;

  [[nodiscard]] __host__ __device__ tile_place place(int in_window, int out_window, int rest) const {
    const byte_offsets origin = axes.offsets(outer, rest);
    const index_t own_first = index_t{out_window} * out.step;
    const auto before = static_cast<int>(smaller<index_t>(halo, own_first));
    const index_t out_first = own_first - before;
    const int out_count = before + static_cast<int>(smaller<index_t>(out.step, out.extent - own_first));
    tile_place tile{{in.address + origin.in, out_first, 0, out_count * in.core_bytes, in.core_runs},
                    {out.address + origin.out, out_first, 0, out_count * out.core_bytes, out.core_runs},
                    before};
    if (!shared_group) {
      const int in_first = in_window * in.step;
      const int in_count = smaller(in.step, static_cast<int>(in.extent) - in_first);
      tile.in = {tile.in.origin, in_first, static_cast<int>(out_first) * in.core_runs, in_count * in.core_bytes,
                 out_count * in.core_runs};
      tile.out.first_run = in_first * out.core_runs;
      tile.out.runs = in_count * out.core_runs;
    }
    return tile;
  }

  [[nodiscard]] __host__ __device__ tile_place place(int tile) const {
    const auto [others, out_window] = out.tiles.divide(tile);
    const auto [rest, in_window] = in.tiles.divide(others);
    return place(in_window, out_window, rest);
  }

  /// Where the line of an input run starts.
  [[nodiscard]] __host__ __device__ std::uintptr_t input_line(const tile_place& tile, int run) const {
    return tile.in.origin + axes.offsets(in.runs, tile.in.first_run + run).in;
  }

  [[nodiscard]] __host__ __device__ std::uintptr_t input_start(const tile_place& tile, std::uintptr_t line) const {
    return line + tile.in.first * in.core_bytes;
  }

  [[nodiscard]] __host__ __device__ input_run input(const tile_place& tile, std::uintptr_t line, int word) const {
    const std::uintptr_t start = input_start(tile, line);
    input_run run{0, -static_cast<int>(start % piece_bytes & -cell_bytes(word)), tile.in.run_bytes};
    const auto skew = static_cast<int>(start % cell_bytes(word));
    const auto before = static_cast<index_t>(start - (dense ? in.address : line));
    if (before < skew - run.first) run.first += piece_bytes;
    // Skewed cells also need the cell that follows their piece.
    const index_t room = readable_bytes - before - (skew > 0 ? 4 - skew : 0);
    if (room < run.end + piece_bytes) {
      run.end = larger(smaller(run.end, run.first + ((static_cast<int>(room) - run.first) & -piece_bytes)), 0);
    }
    run.address = start + run.first;
    return run;
  }

  [[nodiscard]] __host__ __device__ output_run output(const tile_place& tile, int run, unsigned word) const {
    const byte_offsets offsets = axes.offsets(out.runs, tile.out.first_run + run);
    const std::uintptr_t window = tile.out.origin + offsets.out + tile.out.first * out.core_bytes;
    // The boundary with a neighbouring tile, in bytes from the window's start.
    const auto boundary = [&](int index) {
      const int bytes = index * out.core_bytes;
      const int excess = halo > 0 ? static_cast<int>((window + bytes) % sector_bytes) : 0;
      return static_cast<unsigned>(smaller(larger(bytes - excess, 0), tile.out.run_bytes));
    };
    const unsigned begin = boundary(tile.halo);
    const auto lead = static_cast<unsigned>((window + begin) % sector_bytes);
    const index_t column = offsets.in - (shared_group ? 0 : tile.in.first * in.core_bytes);
    return {window + begin - lead, static_cast<std::uint16_t>(column), static_cast<std::uint16_t>(begin / word),
            static_cast<std::uint16_t>(boundary(tile.halo + out.step) / word), static_cast<std::uint16_t>(lead / word)};
  }
};

} // namespace detail
GPUKIT_END_NAMESPACE
