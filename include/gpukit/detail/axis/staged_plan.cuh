// The plan for many results of few elements each. A block copies a box of whole slabs to shared memory, and a few lanes
// then fold each result from there. It sees the input as five axes, of which most are usually 1:
//
//     sheets x LINES x slabs x ROWS x columns         The capitals are reduced. A slab is rows x columns,
//                                                     and a box has some slabs from every line.
// If there are gaps between short rows, those are the slabs, and they are copied element by element.
#pragma once

#include <gpukit/detail/axis/problem.cuh>
#include <gpukit/detail/axis/splits.cuh>

#include <optional>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

struct staged_shape {
  index_t sheets;
  index_t lines;
  index_t slabs;
  index_t rows;
  index_t columns;
};

/// Nothing unless the problem has that shape and its output is dense. Wide columns can count as slabs of one element.
template <class Problem>
std::optional<staged_shape> as_staged(const Problem& p, bool columns_are_slabs, int out_bytes) {
  auto kept = p.kept;
  auto reduced = p.reduced;
  bool fits = true;
  index_t elements = 1;
  index_t results = 1;
  const auto take = [&](const auto& a) {
    fits = fits && (a.extent == 1 || !p.dense || a.stride[index_operand] == elements);
    elements *= a.extent;
    return a.extent;
  };
  const auto take_kept = [&] {
    const auto a = kept.pop_back();
    fits = fits && (a.extent == 1 || a.stride[Problem::out_operand] == results * out_bytes);
    results *= a.extent;
    return take(a);
  };
  const index_t columns = p.is_columns() && !columns_are_slabs ? take_kept() : 1;
  const index_t rows = columns_are_slabs ? 1 : take(reduced.pop_back());
  const index_t slabs = take_kept();
  const index_t lines = take(reduced.pop_back());
  const index_t sheets = take_kept();
  if (!fits || kept.rank > 0 || reduced.rank > 0 || slabs == 1 || elements == 0) return std::nullopt;
  return staged_shape{sheets, lines, slabs, rows, columns};
}

/// The shape to stage a problem as, unless another kernel is faster. A thread has room for `each` elements.
template <class Problem>
std::optional<staged_shape> choose_staged(const Problem& p, int threads, int each, int vector_size, int out_bytes) {
  const int element_bytes = p.arrays[0].element_bytes;
  const auto suits = [&](const std::optional<staged_shape>& s) {
    if (!s) return false;
    if (!p.dense) return s->sheets * s->lines * s->columns == 1 && s->rows <= smaller(threads, 128 * element_bytes);
    // The wider the elements, the sooner the columns kernel has enough rows to pay for its start and its merges.
    if (s->lines > smaller(threads / 4, 32 / smaller(element_bytes, 4))) return false;
    const index_t room = threads / s->lines * each - vector_size;
    const index_t size = s->rows * s->columns;
    if (s->lines > 16 && size < vector_size) return false;
    if (s->sheets > 1 && 4 * s->slabs * size < room) return false; // a box ends with its sheet
    // Enough results must share a box to keep its threads busy.
    if (s->columns > 1) return size <= room / (s->rows < vector_size ? 1 : 3);
    if (s->lines > 1) return size <= room / 3;
    return size <= room / (element_bytes == 1 ? 7 : 5);
  };
  if (const auto s = as_staged(p, false, out_bytes); suits(s)) return s;
  if (!p.dense || !p.is_columns() || p.reduced.size() >= 16) return std::nullopt;
  const auto s = as_staged(p, true, out_bytes);
  return suits(s) ? s : std::nullopt;
}

template <int N, int Arrays>
struct staged_plan {
  using problem = axis_problem<Arrays>;
  static constexpr int vector_size = N;

  bool dense;
  flat_walk<N> walk{};                    ///< if dense
  offsets<problem::operands> slab_step{}; ///< if not
  offsets<problem::operands> row_step{};

  index_t slabs;
  int rows;
  divisor<int> columns;
  divisor<int> slab_size;
  int box_slabs;
  int padding; ///< elements between staged slabs, which would otherwise start in the same few banks
  divisor<int> sheet_boxes;
  index_t blocks;

  int lines;
  index_t line_size;
  int line_pitch;            ///< in shared memory
  divisor<int> line_threads; ///< that copy one

  int lane_bits; ///< 2^lane_bits threads share a result
  int part_bits; ///< and 2^part_bits of those share a line
  int lines_each;
  int rows_each;

  staged_plan(const problem& p, const staged_shape& s, int element_bytes, int fold, int threads, int unroll)
      : dense(p.dense), slabs(s.slabs), rows(s.rows), columns(s.columns), slab_size(s.rows * s.columns), lines(s.lines),
        line_size(slabs * slab_size.value()), line_threads(threads / lines) {
    const int size = slab_size.value();
    if (dense) {
      walk = plan_flat_walk<N, Arrays>(s.sheets * lines * line_size, p.arrays);
      box_slabs = (line_threads.value() * unroll * N - (walk.head % N == 0 && size % N == 0 ? 0 : N)) / size;
      if (box_slabs > 4 * warp_size) box_slabs -= box_slabs % warp_size;
    } else {
      slab_step.advance(p.kept.axes[0].stride, 1);
      if (rows > 1) row_step.advance(p.reduced.axes[0].stride, 1);
      box_slabs = threads / size * unroll * N;
    }
    blocks = s.sheets * ceil_div(slabs, box_slabs);
    sheet_boxes = divisor<int>(smaller<index_t>(ceil_div(slabs, box_slabs), INT32_MAX));
    padding = size >= 4 * N && (size * element_bytes + 3) % 64 <= 6 ? N : 0;
    // A line has room for its shift, and for a vector that reaches past its end. It is aligned as it is in memory.
    line_pitch = static_cast<int>(((ceil_div(box_slabs * (size + padding), N) + 2) | 1) * N + line_size % N);
    const int most_bits = lane_bits_for(threads / (box_slabs * columns.value()));
    const int line_bits = smaller(most_bits, lane_bits_for(2 * lines - 1));
    lines_each = ceil_div(lines, 1 << line_bits);
    part_bits = smaller(most_bits - line_bits, lane_bits_for(rows / (6 * fold)));
    lane_bits = line_bits + part_bits;
    // An odd number of wide reads apart, lanes use different banks.
    rows_each = fold * (ceil_div(rows, fold << part_bits) | 1);
  }

  /// How far into a vector a position is. Staged vectors keep their alignment.
  [[nodiscard]] __device__ int shift_of(index_t position) const {
    return static_cast<int>(position - walk.head) & (N - 1);
  }

  /// With room for a wide read past the last line.
  [[nodiscard]] int shared_elements() const { return lines * line_pitch + widest_access; }
};

} // namespace detail
GPUKIT_END_NAMESPACE
