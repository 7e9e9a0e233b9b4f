// A warp's tile: the elements of some rows and a panel of columns, in shared memory. Whatever the source's layout, each
// slot holds one vector that runs down a column. With 3 columns and vectors of 4:
//
//     slot      0      1      2      3      4      5     ...     After every eighth slot comes a gap, so that
//     column    0      1      2      0      1      2             segments whose lengths are powers of two
//     rows     0-3    0-3    0-3    4-7    4-7    4-7            start in different banks.
#pragma once

#include <gpukit/detail/device/fold.cuh>
#include <gpukit/detail/device/staging.cuh>
#include <gpukit/detail/segments/stretches.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// How tiles cover a source of one or two axes.
template <int N, int Arrays, int Rank>
struct segment_tiling {
  static constexpr int vector_size = N;
  static constexpr int operands = 1 + Arrays;

  axis<operands> down;
  axis<operands> across{1, {}};
  divisor<int> panels;
  divisor<int> panel_columns;
  divisor<int> lanes_down; ///< for each column
  int tile_rows;
  head_rule head;
  index_t wide_rows; ///< after the head, the rows whose vectors can move by wide accesses

  segment_tiling(const shape& s, const array_info* arrays, int vectors_each) {
    auto axes = axes_of<operands>(s, arrays, Arrays, true);
    if (Rank == 2) across = axes.pop_back();
    down = axes.pop_back();
    if (across.extent > 1) axes.push_back(across);
    const row_cut cut = cut_rows<N>(arrays, Arrays, down, axes);
    head = cut.head;
    wide_rows = cut.vectors * N;
    // Columns that are contiguous each get a panel. Otherwise panels are about equal, and start on sectors.
    constexpr int in_sector = 8;
    const index_t even = ceil_div(across.extent, ceil_div(across.extent, warp_size));
    const index_t widest = across.extent > warp_size ? round_up(even, in_sector) : even;
    const int columns = wide_rows > 0 ? 1 : widest;
    panel_columns = divisor<int>(columns);
    panels = divisor<int>(ceil_div(across.extent, columns));
    lanes_down = divisor<int>(warp_size / columns);
    tile_rows = vectors_each * lanes_down.value() * N;
  }

  [[nodiscard]] __host__ __device__ int columns() const { return Rank == 1 ? 1 : panel_columns.value(); }
  [[nodiscard]] __host__ __device__ int lanes() const { return Rank == 1 ? warp_size : lanes_down.value(); }

  /// How many of `count` things a column's lane number `phase` gets, if its lanes take them in turn.
  [[nodiscard]] __host__ __device__ int share(int count, int phase) const {
    const unsigned padded = count - phase + lanes() - 1;
    return Rank == 1 ? padded / warp_size : lanes_down.divide(padded).quotient;
  }
};

/// Rows [begin, end) of one column of a tile.
struct piece {
  int column;
  int begin;
  int end;
  index_t first_index; ///< that the tile's first row has in the piece's segment
};

/// A lane's view of its warp's tile. It counts rows from an origin, the start of the stretch's first vector.
template <class Source, class Tiling>
class segment_tile {
  using element = element_t<Source>;
  static constexpr int n = Tiling::vector_size;
  static constexpr int slot_bytes = vec<element, n>::bytes;
  static constexpr int slots_between_gaps = 8;
  static constexpr int operands = Tiling::operands;

public:
  static constexpr int bytes(int vectors_each) {
    return (vectors_each * warp_size + vectors_each * warp_size / slots_between_gaps) * slot_bytes;
  }

  int column; ///< in the panel
  int phase;  ///< among the lanes of that column
  bool has_column;

  /// It will hold the rows [begin, end), and nothing else is read. Until the first advance it has none of them.
  __device__ segment_tile(const Source& source, const Tiling& tiling, int panel, index_t begin, index_t end, int shared)
      : source_(source), tiling_(tiling), shared_(shared), panel_(panel) {
    phase = Source::traits.rank == 1 ? threadIdx.x : tiling.panel_columns.divide(threadIdx.x).quotient;
    column = threadIdx.x - phase * tiling.columns();
    has_column = phase < tiling.lanes() && (Source::traits.rank == 1 || column_in_source() < tiling.across.extent);
    begin_ = end_ = (begin - head()) & (n - 1);
    origin_ = begin - begin_;
    last_ = larger<int>(end - origin_, begin_);
  }

  [[nodiscard]] __device__ index_t column_in_source() const {
    return Source::traits.rank == 1 ? 0 : index_t{panel_} * tiling_.columns() + column;
  }

  /// The nearest row of the stretch, counted from the origin. Precondition: the stretch's rows fit in the type.
  template <class Unsigned>
  [[nodiscard]] __device__ int nearest(Unsigned row) const {
    return smaller<Unsigned>(larger<Unsigned>(row, origin_ + begin_) - origin_, last_);
  }

  [[nodiscard]] __device__ bool ends_before(int row) const { return end_ < row; }

  /// The part that is here of the rows [begin, end) of this lane's column, in a segment that starts at `start`.
  [[nodiscard]] __device__ piece clip(int begin, int end, index_t start) const {
    return {column, larger(begin, begin_) - first(), smaller(end, end_) - first(), origin_ + first() - start};
  }

  /// Loads the next rows. The whole warp calls it.
  __device__ void advance() {
    begin_ = end_;
    end_ = smaller(first() + tiling_.tile_rows, last_);
    __syncwarp();
    if (has_column) load();
    __syncwarp();
  }

  /// Count elements that lie in one vector, or that are whole vectors.
  template <int Count>
  [[nodiscard]] __device__ vec<element, Count> read(int in_column, int row) const {
    if constexpr (Count <= n) {
      return load_vector<element, Count>(slot(in_column, row) + (row & (n - Count)) * sizeof(element));
    } else {
      const auto half = [&](int i) { return read<Count / 2>(in_column, row + i * Count / 2); };
      return from_bits<vec<element, Count>>(evaluate<2>(half));
    }
  }

private:
  template <aligned Aligned>
  struct cursor : strided_cursor<n, Aligned, operands> {
    int row;
  };

  /// The row of the tile's first slot.
  [[nodiscard]] __device__ int first() const { return begin_ & -n; }

  [[nodiscard]] __device__ char* slot(int in_column, unsigned row) const {
    const unsigned number = row / n * tiling_.columns() + in_column;
    return shared_pointer<char>(shared_ + (number + number / slots_between_gaps) * slot_bytes);
  }

  [[nodiscard]] __device__ int head() const {
    return tiling_.head(column_in_source() * tiling_.across.stride[smaller(lead_operand, operands - 1)]);
  }

  [[nodiscard]] __device__ offsets<operands> place_of(int row) const {
    offsets<operands> at{};
    at.advance(tiling_.across.stride, column_in_source());
    at.advance(tiling_.down.stride, origin_ + row);
    return at;
  }

  __device__ void load() const {
    const int whole_begin = smaller((begin_ + n - 1) & -n, end_);
    const int whole_end = larger(end_ & -n, whole_begin);
    if (origin_ + whole_begin >= head() && origin_ + whole_end <= head() + tiling_.wide_rows) {
      load_vectors<aligned::lead, wide_unroll>(whole_begin, whole_end);
    } else {
      load_vectors<aligned::element, gather_unroll>(whole_begin, whole_end);
    }
    const int leading = whole_begin - begin_;
#pragma unroll 1
    for (int i = phase; i < leading + end_ - whole_end; i += tiling_.lanes()) {
      const int row = i < leading ? begin_ + i : whole_end + i - leading;
      copy_into<element>(slot(column, row - first()) + (row & (n - 1)) * sizeof(element),
                         read_element(source_, strided_cursor<1, aligned::element, operands>{place_of(row), {}}));
    }
  }

  template <aligned Aligned, int Unroll>
  __device__ void load_vectors(int begin, int end) const {
    const int step = tiling_.lanes() * n;
    const int top = begin + phase * n;
    const int vectors = tiling_.share(static_cast<unsigned>(end - begin) / n, phase);
#pragma unroll 1
    for (int done = 0; done < vectors; done += Unroll) {
      const offsets<operands> place = place_of(top + done * step);
      // A short batch takes its last vector again, which costs less than conditions do.
      const auto at = [&](int i) {
        const unsigned rows = (i == 0 ? 0 : smaller(i, vectors - done - 1)) * step;
        cursor<Aligned> found{{place, {}}, static_cast<int>(top + done * step + rows - first())};
        found.first.advance(tiling_.down.stride, rows);
        found.steps.advance(tiling_.down.stride, 1);
        return found;
      };
      take_full_batch<Unroll, lead_operand>(source_, at, [&](const auto& elements, const auto& where, int) {
        store_vector(slot(column, where.row), packed<element, n>(elements));
      });
    }
  }

  static constexpr source_traits traits = Source::traits;
  static constexpr int wide_unroll = traits.unroll_for(tuning::segment_bytes_in_flight, n);
  // Contiguous arrays of one axis need this only at their ends.
  static constexpr int gather_unroll =
      traits.rank == 1 && traits.contiguous ? 1 : larger(tuning::segment_gather_strips * traits.strip_unroll() / n, 1);

  const Source& source_;
  const Tiling& tiling_;
  int shared_;
  int panel_;
  index_t origin_;
  int begin_; ///< of the rows that are here
  int end_;
  int last_; ///< the end of the stretch
};

} // namespace detail
GPUKIT_END_NAMESPACE
