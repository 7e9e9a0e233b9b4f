// From a count over some axes to an offset into each operand.
#pragma once

#include <gpukit/detail/shapes/axes.cuh>
#include <gpukit/detail/shapes/divisor.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <int Operands>
struct offsets {
  index_t of[Operands];

  __host__ __device__ void advance(const index_t (&stride)[Operands], index_t count) {
    for (int i = 0; i < Operands; ++i) of[i] += stride[i] * count;
  }
};

/// Turns a row-major count over at most Rank axes into offsets. With extents [2, 3] and strides [100, 8], the count 5
/// is the place (1, 2), and so the offset 116.
template <int Operands, int Rank>
class axis_counter {
public:
  axis_counter() = default;

  explicit axis_counter(const axis_list<Operands>& list) : inner_axes_(larger(list.rank - 1, 0)) {
    for (int d = 0; d < smaller(list.rank, Rank); ++d) {
      if (d > 0) extent_[d] = divisor<index_t>(larger<index_t>(list.axes[d].extent, 1)); // an axis may be empty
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

} // namespace detail
GPUKIT_END_NAMESPACE
