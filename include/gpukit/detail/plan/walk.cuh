// A walk numbers the pieces of a source so that threads can share them out. Each row is cut into tiles, which move
// by wide accesses, and the loose elements at its ends, which move one at a time:
//
//     row    . . [ tile ][ tile ][ tile ] . . .
//            head ^ aligned for the leading array
//
// Every row has the same number of tiles, so finding a piece takes a division and no search.
#pragma once

#include <gpukit/detail/plan/axes.cuh>
#include <gpukit/detail/plan/divisor.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

// A walk moves several operands at once: the index of the element, then the byte offset into each array.
inline constexpr int index_operand = 0;
inline constexpr int lead_operand = 1; // the array that tiles are aligned for

template <int Operands>
struct offsets {
  index_t of[Operands];

  __host__ __device__ void advance(const index_t (&stride)[Operands], index_t count) {
    for (int i = 0; i < Operands; ++i) of[i] += stride[i] * count;
  }
};

/// What a cursor promises about the addresses of its piece.
enum class aligned : std::uint8_t {
  element, ///< one element, with only its type's alignment
  lead,    ///< a tile, aligned in the leading array; the others may be read a little beyond it
  nowhere, ///< a tile of contiguous arrays, read by words; any may be read a little beyond it
};

/// The place of N elements in arrays that are all contiguous.
template <int N, aligned Aligned>
struct flat_cursor {
  static constexpr int size = N;
  static constexpr aligned alignment = Aligned;

  index_t position;

  [[nodiscard]] __host__ __device__ index_t offset(int, int element_bytes) const { return position * element_bytes; }
  [[nodiscard]] __host__ __device__ index_t step(int, int element_bytes) const { return element_bytes; }
};

/// The place of N elements in any arrays.
template <int N, aligned Aligned, int Operands>
struct strided_cursor {
  static constexpr int size = N;
  static constexpr aligned alignment = Aligned;

  offsets<Operands> first;
  offsets<Operands> steps;

  [[nodiscard]] __host__ __device__ index_t offset(int operand, int) const { return first.of[operand]; }
  [[nodiscard]] __host__ __device__ index_t step(int operand, int) const { return steps.of[operand]; }
};

/// Finds how many elements lie before the first tile of a row.
class head_rule {
public:
  head_rule() = default;

  head_rule(const array_info& lead, int tile_size, int margin)
      : address_(static_cast<unsigned>(lead.address)), mask_(tile_size - 1), margin_(margin),
        shift_(__builtin_ctz(access_dividing(lead.element_bytes))) {
    const unsigned odd = lead.element_bytes >> shift_;
    inverse_ = odd * odd * odd; // modulo 16, the fourth power of an odd number is 1
  }

  /// Solves address + head * element_bytes = 0, modulo the width of an access.
  __host__ __device__ int operator()(index_t row_offset) const {
    return margin_ + static_cast<int>((-(address_ + static_cast<unsigned>(row_offset)) >> shift_) * inverse_ & mask_);
  }

private:
  unsigned address_ = 0;
  unsigned inverse_ = 0;
  int mask_ = 0;
  int margin_ = 0;
  int shift_ = 0;
};

struct row_cut {
  head_rule head;
  index_t tiles;
  index_t loose;
};

/// Cuts rows along `row` into tiles of N. `arrays` are operands 1 to `count`, and `others` the axes between rows.
template <int N, int Operands>
row_cut cut_rows(const array_info* arrays, int count, const axis<Operands>& row, const axis_list<Operands>& others) {
  if (count == 0) return {{}, row.extent / N, row.extent % N};

  const auto rows_share_alignment = [&](int operand, int bytes) {
    bool shared = true;
    for (const auto& other : others) shared = shared && other.stride[operand] % bytes == 0;
    return shared;
  };
  const array_info& lead = arrays[0];
  const int grain = access_dividing(lead.element_bytes);
  const bool can_align = lead.address % grain == 0 && rows_share_alignment(lead_operand, grain);
  if (row.stride[smaller(lead_operand, Operands - 1)] != lead.element_bytes || !can_align) return {{}, 0, row.extent};

  const int head = head_rule(lead, N, 0)(0);
  const bool same_head = rows_share_alignment(lead_operand, smaller(N * grain, widest_access));
  // A shifted load reads on both sides of its tile, so one tile's worth at each end of the row stays loose.
  int margin = 0;
  for (int i = 1; i < smaller(count, Operands - 1); ++i) {
    const int width = access_dividing(N * arrays[i].element_bytes);
    const bool is_wide = row.stride[1 + i] == arrays[i].element_bytes && arrays[i].alignment < width;
    const bool in_step = same_head && (arrays[i].address + head * arrays[i].element_bytes) % width == 0 &&
                         rows_share_alignment(1 + i, width);
    if (is_wide && !in_step) margin = N;
  }
  const index_t tiles = larger<index_t>(row.extent - (same_head ? head : N - 1) - 2 * margin, 0) / N;
  return {head_rule(lead, N, margin), tiles, row.extent - tiles * N};
}

/// One row of contiguous arrays.
template <int N>
struct flat_walk {
  static constexpr int tile_size = N;
  static constexpr int loose_unroll = 1; // there are only a few

  index_t tiles;
  index_t loose;
  index_t head;
  index_t start = 0; ///< the position of the first element

  /// How many of the loose elements come before the tiles.
  [[nodiscard]] __host__ __device__ index_t leading() const { return smaller(head, loose); }

  [[nodiscard]] __host__ __device__ flat_cursor<N, aligned::lead> tile(index_t i) const {
    return {start + head + i * N};
  }
  [[nodiscard]] __host__ __device__ flat_cursor<1, aligned::element> element(index_t i) const {
    return {start + (i < head ? i : i + tiles * N)};
  }
};

/// Turns a row-major count over at most Rank axes into offsets.
template <int Operands, int Rank>
class axis_counter {
public:
  axis_counter() = default;

  explicit axis_counter(const axis_list<Operands>& list) : inner_axes_(larger(list.rank - 1, 0)) {
    for (int d = 0; d < smaller(list.rank, Rank); ++d) {
      if (d > 0) extent_[d] = divisor<index_t>(list.axes[d].extent);
      for (int i = 0; i < Operands; ++i) stride_[d][i] = list.axes[d].stride[i];
    }
  }

  __host__ __device__ offsets<Operands> operator()(index_t count, offsets<Operands> at = {}) const {
    if constexpr (Rank > 1) {
      GPUKIT_UNROLL(1)
      for (int d = inner_axes_; d > 0; --d) {
        const auto [outer, coordinate] = extent_[d].divide(count);
        at.advance(stride_[d], coordinate);
        count = outer;
      }
    }
    at.advance(stride_[0], count);
    return at;
  }

private:
  int inner_axes_ = 0;
  divisor<index_t> extent_[larger(Rank, 1)];
  index_t stride_[larger(Rank, 1)][Operands]{};
};

/// Rows of any arrays with at most Rank axes.
template <int N, int Operands, int Rank>
struct strided_walk {
  static constexpr int tile_size = N;
  static constexpr int loose_unroll = 4; // all may be loose

  index_t tiles;
  index_t loose;
  index_t tiled_length; ///< the elements of one row that are in tiles
  divisor<index_t> tiles_in_row;
  divisor<index_t> loose_in_row;
  head_rule head;
  offsets<Operands> steps{};
  axis_counter<Operands, Rank - 1> rows;

  strided_walk(const row_cut& cut, const axis<Operands>& row, const axis_list<Operands>& others)
      : tiles(cut.tiles * others.size()), loose(cut.loose * others.size()), tiled_length(cut.tiles * N),
        tiles_in_row(larger<index_t>(cut.tiles, 1)), loose_in_row(larger<index_t>(cut.loose, 1)), head(cut.head),
        rows(others) {
    steps.advance(row.stride, 1);
  }

  /// As in flat_walk. Precondition: there is one row, or only one kind of piece.
  [[nodiscard]] __host__ __device__ index_t leading(const offsets<Operands>& origin = {}) const {
    return smaller<index_t>(head_at(origin), loose);
  }

  [[nodiscard]] __host__ __device__ auto tile(index_t i, const offsets<Operands>& origin = {}) const {
    const auto [row, in_row] = split(tiles_in_row, i);
    offsets<Operands> at = rows(row, origin);
    at.advance(steps.of, head_at(at) + in_row * N);
    return strided_cursor<N, aligned::lead, Operands>{at, steps};
  }

  [[nodiscard]] __host__ __device__ auto element(index_t i, const offsets<Operands>& origin = {}) const {
    const auto [row, in_row] = split(loose_in_row, i);
    offsets<Operands> at = rows(row, origin);
    at.advance(steps.of, in_row < head_at(at) ? in_row : in_row + tiled_length);
    return strided_cursor<1, aligned::element, Operands>{at, steps};
  }

private:
  __host__ __device__ static divisor<index_t>::division split(const divisor<index_t>& in_row, index_t i) {
    return Rank > 1 ? in_row.divide(i) : divisor<index_t>::division{0, i};
  }

  [[nodiscard]] __host__ __device__ int head_at(const offsets<Operands>& row) const {
    return head(row.of[smaller(lead_operand, Operands - 1)]);
  }
};

/// The axes of arrays of one shape. Operands past the arrays get strides of 0.
template <int Operands>
axis_list<Operands> axes_of(const shape& s, const array_info* arrays, int count, bool with_indices) {
  axis_list<Operands> list;
  list.rank = s.rank;
  index_t index_stride = with_indices ? 1 : 0; // strides of 0 never stop two axes from merging
  for (int d = s.rank - 1; d >= 0; --d) {
    list.axes[d] = {s.extent[d], {index_stride}};
    for (int i = 0; i < count; ++i) list.axes[d].stride[1 + i] = arrays[i].stride[d];
    index_stride *= s.extent[d];
  }
  return list;
}

/// Precondition: the arrays are contiguous.
template <int N, int Arrays>
flat_walk<N> plan_flat_walk(index_t size, const array_info* arrays) {
  axis<1 + Arrays> row{size, {1}};
  for (int i = 0; i < Arrays; ++i) row.stride[1 + i] = arrays[i].element_bytes;
  const row_cut cut = cut_rows<N>(arrays, Arrays, row, {});
  // In a long array, a warp's tiles start on a cache line. Otherwise two warps would each fetch the line between them.
  index_t skipped = 0;
  if constexpr (Arrays > 0) {
    const int tile_bytes = N * arrays[0].element_bytes;
    const std::uintptr_t first = arrays[0].address + cut.head(0) * arrays[0].element_bytes;
    if (cut.tiles > 4096) skipped = static_cast<index_t>(-first % 128) / tile_bytes;
  }
  return {cut.tiles - skipped, cut.loose + skipped * N, cut.head(0) + skipped * N};
}

/// Walks `axes` in the lead's memory order, unless they must stay in order. The walk may later be moved along
/// `origins`.
template <int N, int Rank, int Operands>
strided_walk<N, Operands, Rank> plan_strided_walk(axis_list<Operands> axes, const array_info* arrays, int count,
                                                  bool in_order, axis_list<Operands> origins = {}) {
  axes = merged(count > 0 && !in_order ? sorted_by_stride(axes, lead_operand) : axes);
  const axis<Operands> row = axes.pop_back();
  for (const auto& other : axes) origins.push_back(other);
  row_cut cut = cut_rows<N>(arrays, count, row, origins);
  if (in_order && axes.rank > 0 && cut.loose > 0) cut = {{}, 0, row.extent};
  return {cut, row, axes};
}

} // namespace detail
GPUKIT_END_NAMESPACE
