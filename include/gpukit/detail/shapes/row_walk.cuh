// The walk of arrays with any strides, row after row.
#pragma once

#include <gpukit/detail/shapes/axis_counter.cuh>
#include <gpukit/detail/shapes/flat_walk.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// The place of N elements in any arrays.
template <int N, aligned Aligned, int Operands>
struct strided_cursor {
  static constexpr int size = N;
  static constexpr aligned alignment = Aligned;
  static constexpr bool is_flat = false;

  offsets<Operands> first;
  offsets<Operands> steps;

  [[nodiscard]] __host__ __device__ index_t offset(int operand, int) const { return first.of[operand]; }
  [[nodiscard]] __host__ __device__ index_t step(int operand, int) const { return steps.of[operand]; }
};

/// Finds vectors and loose elements in a row that starts at given offsets.
template <int N, int Operands>
struct cut_row {
  head_rule head;
  index_t vectors_length; ///< the elements that are in vectors
  offsets<Operands> steps{};

  cut_row(const row_cut& cut, const axis<Operands>& row) : head(cut.head), vectors_length(cut.vectors * N) {
    steps.advance(row.stride, 1);
  }

  [[nodiscard]] __host__ __device__ int head_at(const offsets<Operands>& row) const {
    return head(row.of[smaller(lead_operand, Operands - 1)]);
  }

  [[nodiscard]] __host__ __device__ auto vector(offsets<Operands> row, index_t i) const {
    row.advance(steps.of, head_at(row) + i * N);
    return strided_cursor<N, aligned::lead, Operands>{row, steps};
  }

  [[nodiscard]] __host__ __device__ auto element(offsets<Operands> row, index_t i) const {
    row.advance(steps.of, i < head_at(row) ? i : i + vectors_length);
    return strided_cursor<1, aligned::element, Operands>{row, steps};
  }
};

/// Rows of any arrays with at most Rank axes.
template <int N, int Operands, int Rank>
struct row_walk {
  static constexpr int vector_size = N;
  static constexpr int loose_unroll = tuning::loose_unroll;

  index_t vectors;
  index_t loose;
  divisor<index_t> vectors_in_row;
  divisor<index_t> loose_in_row;
  cut_row<N, Operands> each;
  axis_counter<Operands, Rank - 1> rows;

  row_walk(const row_cut& cut, const axis<Operands>& row, const axis_list<Operands>& others)
      : vectors(cut.vectors * others.size()), loose(cut.loose * others.size()),
        vectors_in_row(larger<index_t>(cut.vectors, 1)), loose_in_row(larger<index_t>(cut.loose, 1)), each(cut, row),
        rows(others) {}

  [[nodiscard]] bool has_vectors() const { return vectors > 0; }

  /// How many loose elements come before the vectors. Precondition: there is one row, or no row has both kinds.
  [[nodiscard]] __host__ __device__ index_t leading(const offsets<Operands>& origin = {}) const {
    return smaller<index_t>(each.head_at(origin), loose);
  }

  [[nodiscard]] __host__ __device__ auto vector(index_t i, const offsets<Operands>& origin = {}) const {
    const auto [row, in_row] = split(vectors_in_row, i);
    return each.vector(rows(row, origin), in_row);
  }

  [[nodiscard]] __host__ __device__ auto element(index_t i, const offsets<Operands>& origin = {}) const {
    const auto [row, in_row] = split(loose_in_row, i);
    return each.element(rows(row, origin), in_row);
  }

private:
  __host__ __device__ static divisor<index_t>::division split(const divisor<index_t>& in_row, index_t i) {
    if (Rank == 1 || i < in_row.value()) return {0, i}; // often there is only one row, which is worth a branch
    return in_row.divide(i);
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

/// Walks `axes` in the lead's memory order, unless they must stay in order. A reduction along axes repeats the walk for
/// each result: `origins` are the axes along which it then moves, and its vectors stay aligned there too.
template <int N, int Rank, int Operands>
row_walk<N, Operands, Rank> plan_row_walk(axis_list<Operands> axes, const array_info* arrays, int count, bool in_order,
                                          axis_list<Operands> origins = {}) {
  axes = merged(count > 0 && !in_order ? sorted_by_stride(axes, lead_operand) : axes);
  const axis<Operands> row = axes.pop_back();
  for (const auto& other : axes) origins.push_back(other);
  row_cut cut = cut_rows<N>(arrays, count, row, origins);
  if (in_order && axes.rank > 0 && cut.loose > 0) cut = {{}, 0, row.extent};
  return {cut, row, axes};
}

} // namespace detail
GPUKIT_END_NAMESPACE
