// A reduction along axes, as plans see it: the axes that stay and those that go, each merged and in memory order.
#pragma once

#include <gpukit/detail/shapes/row_walk.cuh>
#include <gpukit/detail/tuning/reduce.cuh>

#include <utility>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <int Arrays>
struct axis_problem {
  // Two operands follow the walk's usual ones.
  static constexpr int out_operand = 1 + Arrays;           ///< the byte offset into the output
  static constexpr int reduced_index_operand = 2 + Arrays; ///< the row-major index over the reduced axes
  static constexpr int operands = 3 + Arrays;

  const array_info* arrays; ///< the inputs, and then the output, in which reduced axes have extent 1
  axis_list<operands> kept;
  axis_list<operands> reduced;
  bool one_layout; ///< whether the index operand is the position in memory, in elements, for all arrays alike
  bool dense;      ///< and they leave no gaps

  struct needs {
    bool indices;         ///< the source uses each element's index
    bool reduced_indices; ///< the reduction uses each element's index over the reduced axes
    bool order;
    int outputs = 0; ///< the first arrays, which the source writes
  } needed;

  axis_problem(const shape& s, const array_info* described, unsigned mask, needs given)
      : arrays(described), needed(given) {
    auto all = axes_of<operands>(s, arrays, Arrays, needed.indices);
    one_layout = Arrays > 0 && number_by_position(all, needed.indices);
    dense = one_layout && fills_memory(all);
    index_t reduced_stride = needed.reduced_indices ? 1 : 0;
    for (int d = s.rank - 1; d >= 0; --d) {
      if ((mask >> d & 1) == 0) continue;
      all.axes[d].stride[reduced_index_operand] = reduced_stride;
      reduced_stride *= s.extent[d];
    }
    for (int d = 0; d < s.rank; ++d) {
      if ((mask >> d & 1) != 0) {
        reduced.push_back(all.axes[d]);
      } else {
        all.axes[d].stride[out_operand] = arrays[Arrays].stride[d];
        kept.push_back(all.axes[d]);
      }
    }
    dense = dense && (!(needed.reduced_indices || needed.order) || reduces_in_memory_order());
    kept = merged(Arrays > 0 ? sorted_by_stride(kept, lead_operand) : kept);
    reduced = merged(Arrays > 0 && !needed.order ? sorted_by_stride(reduced, lead_operand) : reduced);
  }

  /// Whether neighbours in memory go to different results.
  [[nodiscard]] bool is_columns() const {
    if (Arrays == 0 || kept.rank == 0) return false;
    const index_t across = magnitude(kept.axes[kept.rank - 1].stride[lead_operand]);
    return across > 0 && (reduced.rank == 0 || across < magnitude(reduced.axes[reduced.rank - 1].stride[lead_operand]));
  }

  [[nodiscard]] bool reduces_in_memory_order() const {
    index_t outer = INT64_MAX;
    for (const auto& a : reduced) {
      if (a.extent > 1 && a.stride[lead_operand] > std::exchange(outer, a.stride[lead_operand])) return false;
    }
    return true;
  }

private:
  bool number_by_position(axis_list<operands>& all, bool keeps_indices) const {
    index_t positions[max_rank];
    for (int d = 0; d < all.rank; ++d) {
      const axis<operands>& a = all.axes[d];
      positions[d] = a.stride[lead_operand] / arrays[0].element_bytes;
      bool agrees = positions[d] >= 0 && (!keeps_indices || a.stride[index_operand] == positions[d]);
      for (int i = 0; i < Arrays; ++i) agrees = agrees && a.stride[1 + i] == positions[d] * arrays[i].element_bytes;
      if (!agrees && a.extent > 1) return false;
    }
    for (int d = 0; d < all.rank; ++d) all.axes[d].stride[index_operand] = positions[d];
    return true;
  }

  static bool fills_memory(const axis_list<operands>& all) {
    auto axes = merged(sorted_by_stride(all, index_operand));
    const axis<operands> only = axes.pop_back();
    return axes.rank == 0 && (only.extent <= 1 || only.stride[index_operand] == 1);
  }
};

} // namespace detail
GPUKIT_END_NAMESPACE
