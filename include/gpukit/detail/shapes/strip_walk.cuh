// The walk of strided arrays whose elements may go in any order. It improves on row after row in two ways:
//
//   - Finding a loose element costs more than moving it, so a thread finds a strip of them down the rows.
//   - Batches of strips are dealt out between those of vectors, so a sector that both touch is fetched once.
#pragma once

#include <gpukit/detail/shapes/row_walk.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// A thread fetches Tall elements of a strip at once.
template <int N, int Operands, int Rank, int Tall>
class strip_walk {
public:
  static constexpr int vector_size = N;
  static constexpr int loose_unroll = 1;
  static constexpr int strip_unroll = Tall;

  index_t vectors;
  index_t loose = 0;   ///< strips
  index_t batches = 0; ///< of both kinds

  strip_walk(const row_cut& cut, const axis<Operands>& row, const axis_list<Operands>& others)
      : rows_(cut, row, others) {
    vectors = rows_.vectors;
    if (cut.loose > 0) plan_strips(cut, row, others);
  }

  /// Sets the size of the batches.
  void deal_to(int threads, int unroll) {
    const auto [of_vectors, of_strips] = count_batches(*this, threads, unroll);
    batches = larger<index_t>(of_vectors + of_strips, 1);
    strip_share_ = static_cast<std::uint64_t>(((static_cast<__uint128_t>(of_strips) << 63) + batches - 1) / batches);
  }

  /// Spreads the batches of strips evenly: with 2 among 8, they are the fourth and the eighth.
  [[nodiscard]] __host__ __device__ index_t strip_batches_before(index_t batch) const {
    return static_cast<index_t>(static_cast<__uint128_t>(strip_share_) * static_cast<std::uint64_t>(2 * batch) >> 64);
  }

  [[nodiscard]] __host__ __device__ auto vector(index_t i) const { return rows_.vector(i); }

  [[nodiscard]] __host__ __device__ strip<Operands> strip_at(index_t i) const {
    const auto [top, in_row] = strips_across_.divide(i);
    const auto at = tops_(top);
    offsets<Operands> row{};
    for (int o = 0; o < Operands; ++o) row.of[o] = at.of[o];
    const index_t below = (depth_ - at.of[depth_operand] + (1 << spacing_bits_) - 1) >> spacing_bits_;
    return {rows_.element_in(row, in_row).first, down_, static_cast<int>(smaller<index_t>(below, strip_size_))};
  }

private:
  static constexpr int depth_operand = Operands; // the coordinate along the strips' axis

  /// Strips run along the innermost axis that is long enough. Neighbouring threads take neighbouring rows, so with a
  /// spacing of 2 and strips of 3, the rows 0 to 11 go to the strips 0 1 0 1 0 1 2 3 2 3 2 3.
  void plan_strips(const row_cut& cut, const axis<Operands>& row, axis_list<Operands> axes) {
    if (cut.vectors == 0) axes.push_back(row); // which is then an axis like any other
    if (cut.vectors > 0) strips_across_ = rows_.loose_in_row;
    if (axes.rank == 0) axes.push_back({1, {}});
    int along = 0;
    for (int d = 1; d < axes.rank; ++d) {
      if (axes.axes[d].extent >=
          smaller<index_t>(axes.axes[along].extent, tuning::strips_for_each_lane * warp_size * Tall))
        along = d;
    }
    depth_ = axes.axes[along].extent;
    // Long strips would fall behind the vectors of their rows.
    strip_size_ = cut.vectors == 0 && rows_.loose > tuning::elements_for_long_strips
                      ? tuning::batches_in_long_strip * Tall
                      : Tall;

    // The rows of a strip must have equal heads.
    const index_t stride = axes.axes[along].stride[smaller(lead_operand, Operands - 1)];
    index_t spacing = ceil_power_of_two(smaller<index_t>(ceil_div(depth_, strip_size_), warp_size));
    while (rows_.head(spacing * stride) != rows_.head(0) && cut.vectors > 0) spacing *= 2;
    spacing_bits_ = __builtin_ctzll(spacing);
    down_.advance(axes.axes[along].stride, spacing);

    axis_list<Operands + 1> tops;
    const auto add = [&](int d, index_t extent, index_t steps) {
      axis<Operands + 1> a{extent, {}};
      for (int o = 0; o < Operands; ++o) a.stride[o] = axes.axes[d].stride[o] * steps;
      a.stride[depth_operand] = d == along ? steps : 0;
      if (extent != 1) tops.push_back(a);
    };
    for (int d = 0; d < axes.rank; ++d) {
      if (d == along) add(d, ceil_div(depth_, spacing * strip_size_), spacing * strip_size_);
      add(d, d == along ? smaller(spacing, depth_) : axes.axes[d].extent, 1);
    }
    tops_ = decltype(tops_)(tops);
    loose = tops.size() * strips_across_.value();
  }

  row_walk<N, Operands, Rank> rows_;
  axis_counter<Operands + 1, Rank + 1> tops_; ///< of the strips
  divisor<index_t> strips_across_;
  offsets<Operands> down_{};
  index_t depth_ = 0;
  int spacing_bits_ = 0;
  int strip_size_ = 0;
  std::uint64_t strip_share_ = 0; ///< of the batches, in units of 2^-63
};

template <int N, int Rank, int Tall, int Operands>
strip_walk<N, Operands, Rank, Tall> plan_strip_walk(axis_list<Operands> axes, const array_info* arrays, int count) {
  axes = merged(sorted_by_stride(axes, lead_operand));
  const axis<Operands> row = axes.pop_back();
  row_cut cut = cut_rows<N>(arrays, count, row, axes);
  if (cut.vectors * N < cut.loose) cut = {{}, 0, row.extent}; // strips are faster with whole rows to themselves
  return {cut, row, axes};
}

} // namespace detail
GPUKIT_END_NAMESPACE
