// The walk of strided arrays whose elements may go in any order. It improves on row after row in two ways:
//
//   - Finding a place costs more than moving what is there, so a thread finds a strip: several that are a step apart.
//   - Batches of loose elements are dealt out between those of vectors, so a sector that both touch is fetched once.
#pragma once

#include <gpukit/detail/shapes/row_walk.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <int Operands>
struct strip {
  offsets<Operands> top;
  offsets<Operands> down;
  int size;

  [[nodiscard]] __host__ __device__ offsets<Operands> operator[](unsigned i) const {
    offsets<Operands> at = top;
    at.advance(down.of, i);
    return at;
  }

  __host__ __device__ void skip(int places) {
    top.advance(down.of, places);
    size -= places;
  }
};

/// Covers some axes with strips along the innermost that is long enough. Neighbouring threads take neighbouring places,
/// so with a spacing of 2 and strips of 3, the places 0 to 11 go to the strips 0 1 0 1 0 1 2 3 2 3 2 3.
template <int Operands, int Rank>
class strip_grid {
public:
  strip_grid() = default;

  /// The places of a strip have equal heads.
  strip_grid(axis_list<Operands> axes, int size, const head_rule& head) : size_(size) {
    if (axes.rank == 0) axes.push_back({1, {}});
    int along = 0;
    for (int d = 1; d < axes.rank; ++d) {
      const index_t enough = smaller<index_t>(axes.axes[along].extent, tuning::strips_for_each_lane * warp_size * size);
      if (axes.axes[d].extent >= enough) along = d;
    }
    depth_ = axes.axes[along].extent;
    const index_t stride = axes.axes[along].stride[smaller(lead_operand, Operands - 1)];
    index_t spacing = ceil_power_of_two(smaller<index_t>(ceil_div(depth_, size), warp_size));
    while (head(spacing * stride) != head(0)) spacing *= 2;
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
      if (d == along) add(d, ceil_div(depth_, spacing * size), spacing * size);
      add(d, d == along ? smaller(spacing, depth_) : axes.axes[d].extent, 1);
    }
    tops_ = decltype(tops_)(tops);
    count_ = tops.size();
  }

  [[nodiscard]] index_t count() const { return count_; }

  [[nodiscard]] __host__ __device__ strip<Operands> operator[](index_t i) const {
    const auto at = tops_(i);
    const index_t below = (depth_ - at.of[depth_operand] + (1 << spacing_bits_) - 1) >> spacing_bits_;
    strip<Operands> found{{}, down_, static_cast<int>(smaller<index_t>(below, size_))};
    for (int o = 0; o < Operands; ++o) found.top.of[o] = at.of[o];
    return found;
  }

private:
  static constexpr int depth_operand = Operands; // the coordinate along the strips' axis

  axis_counter<Operands + 1, Rank + 1> tops_;
  offsets<Operands> down_{};
  index_t count_ = 0;
  index_t depth_ = 0;
  int spacing_bits_ = 0;
  int size_ = 0;
};

/// A thread fetches Tall loose elements at once.
template <int N, int Operands, int Rank, int Tall>
class strip_walk {
public:
  static constexpr int vector_size = N;
  static constexpr int strip_unroll = Tall;

  index_t vector_strips = 0;
  index_t loose_strips = 0;
  index_t batches; ///< of both kinds, each with a strip for every member of a team

  strip_walk(const row_cut& cut, const axis<Operands>& row, const axis_list<Operands>& others, team_size team)
      : row_(cut, row) {
    // Long strips would leave a small call too few threads.
    const bool is_large = row.extent * others.size() > tuning::elements_for_long_strips;
    auto all = others;
    if (cut.vectors > 0) {
      axis<Operands> vectors{cut.vectors, {}};
      for (int o = 0; o < Operands; ++o) vectors.stride[o] = row.stride[o] * N;
      all.push_back(vectors);
      // They would also fall behind the loose elements that share their sectors.
      const bool are_long = is_large && cut.loose * tuning::elements_per_loose <= row.extent;
      const int for_operands = larger<int>(tuning::vectors_in_long_strip, ceil_power_of_two(Operands));
      vectors_ = {all, larger(team.unroll, are_long ? for_operands : 1), cut.head};
      vector_strips = vectors_.count();
      if (cut.loose > 0) loose_ = {others, Tall, cut.head};
      loose_in_row_ = divisor<index_t>(larger<index_t>(cut.loose, 1));
    } else {
      all.push_back(row); // which is then an axis like any other
      loose_ = {all, Tall * (is_large ? tuning::batches_in_long_strip : 1), {}};
    }
    loose_strips = loose_.count() * loose_in_row_.value();

    const index_t of_loose = ceil_div(loose_strips, team.members);
    batches = larger<index_t>(ceil_div(vector_strips, team.members) + of_loose, 1);
    loose_share_ = static_cast<std::uint64_t>(((static_cast<__uint128_t>(of_loose) << 63) + batches - 1) / batches);
  }

  [[nodiscard]] bool has_vectors() const { return vector_strips > 0; }

  /// Spreads the batches of loose elements evenly: with 2 among 8, they are the fourth and the eighth.
  [[nodiscard]] __host__ __device__ index_t loose_batches_before(index_t batch) const {
    return static_cast<index_t>(static_cast<__uint128_t>(loose_share_) * static_cast<std::uint64_t>(2 * batch) >> 64);
  }

  [[nodiscard]] __host__ __device__ strip<Operands> vector_strip(index_t i) const {
    strip<Operands> found = vectors_[i];
    found.top = row_.vector(found.top, 0).first;
    return found;
  }

  /// The vector at a place of a strip.
  [[nodiscard]] __host__ __device__ auto vector_at(const offsets<Operands>& place) const {
    return strided_cursor<N, aligned::lead, Operands>{place, row_.steps};
  }

  [[nodiscard]] __host__ __device__ strip<Operands> loose_strip(index_t i) const {
    const auto [top, in_row] = loose_in_row_.divide(i);
    strip<Operands> found = loose_[top];
    found.top = row_.element(found.top, in_row).first;
    return found;
  }

private:
  cut_row<N, Operands> row_;
  strip_grid<Operands, Rank> vectors_;
  strip_grid<Operands, Rank> loose_;
  divisor<index_t> loose_in_row_;
  std::uint64_t loose_share_; ///< of the batches, in units of 2^-63
};

template <int N, int Operands, int Rank, int Tall>
batch_count count_batches(const strip_walk<N, Operands, Rank, Tall>& walk, team_size) {
  return {walk.batches, 0};
}

template <int N, int Rank, int Tall, int Operands>
strip_walk<N, Operands, Rank, Tall> plan_strip_walk(axis_list<Operands> axes, const array_info* arrays, int count,
                                                    team_size team) {
  axes = merged(sorted_by_stride(axes, lead_operand));
  const axis<Operands> row = axes.pop_back();
  row_cut cut = cut_rows<N>(arrays, count, row, axes);
  if (cut.vectors * N < cut.loose) cut = {{}, 0, row.extent}; // loose elements are faster with whole rows to themselves
  return {cut, row, axes, team};
}

} // namespace detail
GPUKIT_END_NAMESPACE
