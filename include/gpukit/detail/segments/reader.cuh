// How a warp reads its stretch, straight from memory. It has a panel of the columns, and its lanes form groups with one
// lane for each of those. With 3 columns there are 10 groups, and two lanes are idle:
//
//     lane      0 1 2   3 4 5   ...   27 28 29        A vector runs down a column, so the lanes
//     column    0 1 2   0 1 2          0  1  2        of a group read neighbouring elements.
//     group       0       1               9
#pragma once

#include <gpukit/detail/device/fold.cuh>
#include <gpukit/detail/segments/stretches.cuh>

#include <cuda_pipeline_primitives.h>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// How warps cover a source of one or two axes. `Wide` vectors are aligned for the leading array, and their panels have
/// one column. Other vectors are gathered.
template <class Source, int N, bool Wide>
struct segment_panels {
  static constexpr int vector_size = N;
  static constexpr bool is_wide = Wide;
  static constexpr int operands = 1 + Source::traits.arrays;
  static constexpr int full_arrays = Source::traits.full_arrays();
  static constexpr int request_bytes = Wide ? sector_bytes : cache_line_bytes; ///< that a lane asks a cache for

  axis<operands> down;
  axis<operands> across{1, {}};
  divisor<int> count;
  divisor<int> panel_columns;
  int panel_groups;
  head_rule head;
  std::uintptr_t addresses[larger(full_arrays, 1)]{};
  int rows_in_request = request_bytes; ///< in the array that has the fewest
  int most_asked_rows;

  segment_panels(const shape& s, const array_info* arrays) {
    auto axes = axes_of<operands>(s, arrays, operands - 1, true);
    if (Source::traits.rank == 2) across = axes.pop_back();
    down = axes.pop_back();
    if (Wide && operands > 1) head = head_rule(arrays[0], N, 0);
    index_t panel_row_bytes = 0;
    bool has_gaps = false;
    for (int a = 0; a < full_arrays; ++a) {
      addresses[a] = arrays[a].address;
      const index_t row_bytes = smaller<index_t>(larger<index_t>(magnitude(arrays[a].stride[0]), 1), request_bytes);
      rows_in_request = smaller<int>(rows_in_request, request_bytes / row_bytes);
      panel_row_bytes += row_bytes;
      has_gaps = has_gaps || magnitude(arrays[a].stride[0]) != arrays[a].element_bytes;
    }
    most_asked_rows = Wide && has_gaps ? 0 : tuning::most_asked_bytes / larger<index_t>(panel_row_bytes, 1);

    // Panels are about equal, and start on sectors.
    constexpr int in_sector = 8;
    const index_t even = ceil_div(across.extent, ceil_div(across.extent, warp_size));
    const index_t widest = across.extent > warp_size ? round_up(even, in_sector) : even;
    panel_columns = divisor<int>(Wide ? 1 : widest);
    count = divisor<int>(ceil_div(across.extent, columns()));
    panel_groups = warp_size / columns();
  }

  [[nodiscard]] __host__ __device__ int columns() const { return Wide ? 1 : panel_columns.value(); }
  [[nodiscard]] __host__ __device__ int groups() const { return Wide ? warp_size : panel_groups; }
};

/// A lane's view of its warp's stretch. It counts rows from an origin, the start of the stretch's first vector.
template <class Source, class Panels>
class stretch_reader {
  static constexpr int operands = Panels::operands;
  static constexpr aligned alignment = Panels::is_wide ? aligned::within : aligned::element;

public:
  const Source& source;
  const Panels& panels;
  int group;
  int column; ///< in the panel
  bool has_column;

  /// For the rows [begin, end). Nothing else is read.
  __device__ stretch_reader(const Source& from, const Panels& layout, int panel, index_t begin, index_t end)
      : source(from), panels(layout), panel_(panel) {
    group = Panels::is_wide ? threadIdx.x : panels.panel_columns.divide(threadIdx.x).quotient;
    column = threadIdx.x - group * panels.columns();
    has_column = Panels::is_wide || (group < panels.groups() && column_in_source() < panels.across.extent);
    const index_t column_offset = column_in_source() * panels.across.stride[smaller(lead_operand, operands - 1)];
    first_ = Panels::is_wide ? (begin - panels.head(column_offset)) & (Panels::vector_size - 1) : 0;
    origin_ = begin - first_;
    last_ = larger<int>(end - origin_, first_);
    asked_ = last_ - first_ > 2 * word_reach ? first_ + word_reach : last_;
  }

  [[nodiscard]] __device__ index_t column_in_source() const {
    return Source::traits.rank == 1 ? 0 : index_t{panel_} * panels.columns() + column;
  }

  /// The nearest row of the stretch, counted from the origin. Precondition: the stretch's rows fit in the type.
  template <class Unsigned>
  [[nodiscard]] __device__ int nearest(Unsigned row) const {
    const Unsigned begin = origin_ + first_; // the origin itself may be negative
    return first_ + smaller<Unsigned>(larger(row, begin) - begin, last_ - first_);
  }

  /// The index that the origin would have in a segment that starts at this row of the source.
  [[nodiscard]] __device__ index_t index_of_origin(index_t start) const { return origin_ - start; }

  /// The place of Count rows of this lane's column.
  template <int Count>
  [[nodiscard]] __device__ auto cursor(unsigned row, index_t further = 0) const {
    if constexpr (Source::traits.rank == 1 && Source::traits.contiguous) {
      return flat_cursor<Count, alignment>{origin_ + row + further};
    } else {
      strided_cursor<Count, alignment, operands> at{place(column_in_source(), origin_), {}};
      at.first.advance(panels.down.stride, row);
      at.first.advance(panels.down.stride, further);
      at.steps.advance(panels.down.stride, 1);
      return at;
    }
  }

  /// Says that the warp reads the rows [begin, end) next, and asks a cache for them, unless they would crowd it.
  __device__ void ask_for(int begin, int end) {
    if (end - begin > panels.most_asked_rows) return;
    const int step = panels.rows_in_request;
    int turn = 0;
    await_requests();
#pragma unroll 1
    for (asked_ = larger(asked_, begin); asked_ < end; asked_ += warp_size * step) {
      offsets<operands> at = place(column_in_source() - column, origin_);
      at.advance(panels.down.stride, smaller<unsigned>(asked_ + threadIdx.x * step, last_ - 1 - word_reach));
#pragma unroll
      for (int a = 0; a < Panels::full_arrays; ++a) request(panels.addresses[a] + at.of[lead_operand + a], turn++);
    }
  }

  /// Must come before the block ends, since its shared memory may then be another's.
  __device__ static void await_requests() {
    if constexpr (Panels::is_wide) __pipeline_wait_prior(0);
  }

private:
  /// A request reads an aligned word, which may reach this many rows of bytes to either side.
  static constexpr int word_reach = 3;

  /// Lanes with wide vectors each read a line of their own, and sector by sector an SM gets only half of memory's
  /// speed. So the warp first brings whole lines into its L1 cache, by copying a word of each sector that nobody
  /// reads. Gathered vectors are read in lines anyway, and only want their wait shortened.
  __device__ static void request(std::uintptr_t address, unsigned turn) {
    if constexpr (Panels::is_wide) {
      // Two copies to one word must not be under way at once.
      __shared__ unsigned unused[tuning::requests_under_way][warp_size];
      __pipeline_wait_prior(tuning::requests_under_way - 1);
      __pipeline_memcpy_async(unused[turn % tuning::requests_under_way] + threadIdx.x,
                              reinterpret_cast<const void*>(address & -sizeof(unsigned)), sizeof(unsigned));
      __pipeline_commit();
    } else {
      prefetch(reinterpret_cast<const void*>(address));
    }
  }

  [[nodiscard]] __device__ offsets<operands> place(index_t in_column, index_t row) const {
    offsets<operands> at{};
    at.advance(panels.across.stride, in_column);
    at.advance(panels.down.stride, row);
    return at;
  }

  int panel_;
  index_t origin_;
  int first_;
  int last_;
  int asked_; ///< the first row that the cache has not been asked for
};

} // namespace detail
GPUKIT_END_NAMESPACE
