// A reduction along axes, as plans see it: the axes that stay and those that go, each merged and in memory order.
#pragma once

#include <gpukit/detail/shapes/row_walk.cuh>

#include <initializer_list>
#include <iterator>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <class Axes>
using axes_members = decltype(*std::begin(cuda::std::declval<const Axes&>()) % 1); // a range of integers

/// What the axes parameter takes: one axis, a braced list, or a container.
class axis_choice {
public:
  axis_choice() {} // NOLINT(modernize-use-equals-default): without this, nvcc reads {} as {0}
  axis_choice(index_t axis) { add(axis); }
  axis_choice(std::initializer_list<index_t> axes) { add_all(axes); }
  template <class Axes, class = axes_members<Axes>>
  axis_choice(const Axes& axes) {
    add_all(axes);
  }

  /// A bit for each chosen axis of `s`.
  [[nodiscard]] unsigned mask(const char* function, const shape& s) const {
    unsigned bits = 0;
    for (int i = 0; i < count_; ++i) {
      check_axis(function, axes_[i], s);
      if ((bits >> axes_[i] & 1) != 0) {
        reject(function, "axis " + std::to_string(axes_[i]) + " is repeated in axes " + list_text(axes_, count_));
      }
      bits |= 1U << axes_[i];
    }
    return bits;
  }

private:
  template <class Axes>
  void add_all(const Axes& axes) {
    for (const auto axis : axes) add(static_cast<index_t>(axis));
  }

  /// One more than any shape has is enough to hold a bad or repeated one.
  void add(index_t axis) {
    if (count_ <= max_rank) axes_[count_++] = axis;
  }

  index_t axes_[max_rank + 1];
  int count_ = 0;
};

/// The extents of the axes whose bit is set.
inline shape selected(const shape& s, unsigned mask) {
  shape result;
  for (int d = 0; d < s.rank; ++d) {
    if ((mask >> d & 1) != 0) result.extent[result.rank++] = s.extent[d];
  }
  return result;
}

template <int Arrays>
struct axis_problem {
  static constexpr int array_count = Arrays;
  // Two operands follow the walk's usual ones.
  static constexpr int place_operand = 1 + Arrays; ///< the row-major index over the reduced axes
  static constexpr int out_operand = 2 + Arrays;   ///< the byte offset into the output
  static constexpr int operands = 3 + Arrays;

  const array_info* arrays;
  axis_list<operands> kept;
  axis_list<operands> reduced;
  bool one_layout; ///< whether the index operand is the position in memory, in elements, for all arrays alike
  bool dense;      ///< and they leave no gaps

  struct needs {
    bool indices; ///< the source uses each element's index
    bool places;  ///< the reduction uses each element's place
    bool order;
  };

  axis_problem(const shape& s, const array_info* inputs, unsigned mask, const array_info& out, needs needed)
      : arrays(inputs) {
    auto all = axes_of<operands>(s, arrays, Arrays, needed.indices);
    one_layout = Arrays > 0 && number_by_position(all, needed.indices);
    dense = one_layout && fills_memory(all) && (!(needed.places || needed.order) || keep_their_order(all, mask));
    index_t place_stride = needed.places ? 1 : 0;
    for (int d = s.rank - 1; d >= 0; --d) {
      if ((mask >> d & 1) == 0) continue;
      all.axes[d].stride[place_operand] = place_stride;
      place_stride *= s.extent[d];
    }
    for (int d = 0; d < s.rank; ++d) {
      if ((mask >> d & 1) != 0) {
        reduced.push_back(all.axes[d]);
      } else {
        all.axes[d].stride[out_operand] = out.stride[kept.rank];
        kept.push_back(all.axes[d]);
      }
    }
    kept = merged(Arrays > 0 ? sorted_by_stride(kept, lead_operand) : kept);
    reduced = merged(Arrays > 0 && !needed.order ? sorted_by_stride(reduced, lead_operand) : reduced);
  }

  /// Whether neighbours in memory go to different results.
  [[nodiscard]] bool is_columns() const {
    if (Arrays == 0 || kept.rank == 0) return false;
    const index_t across = kept.axes[kept.rank - 1].stride[lead_operand];
    return across > 0 && (reduced.rank == 0 || across < reduced.axes[reduced.rank - 1].stride[lead_operand]);
  }

private:
  bool number_by_position(axis_list<operands>& all, bool keeps_indices) const {
    index_t positions[max_rank];
    for (int d = 0; d < all.rank; ++d) {
      const axis<operands>& a = all.axes[d];
      positions[d] = a.stride[lead_operand] / arrays[0].element_bytes;
      bool agrees = !keeps_indices || a.stride[index_operand] == positions[d];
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

  /// Whether the chosen axes lie in memory in their own order.
  static bool keep_their_order(const axis_list<operands>& all, unsigned mask) {
    index_t outer = INT64_MAX;
    for (int d = 0; d < all.rank; ++d) {
      if ((mask >> d & 1) == 0 || all.axes[d].extent == 1) continue;
      if (all.axes[d].stride[lead_operand] > outer) return false;
      outer = all.axes[d].stride[lead_operand];
    }
    return true;
  }
};

/// What a plan must know of the kernel and the GPU.
struct block_budget {
  int threads;
  int unroll;
  int sm_count;
  int blocks_on_sm;
  int state_bytes;
  int tickets;

  [[nodiscard]] int resident_blocks() const { return sm_count * blocks_on_sm; }
};

/// The most lanes, as a power of two, that are within a warp and the limit. At least one.
inline int lane_bits_for(int limit) { return 31 - __builtin_clz(smaller(larger(limit, 1), warp_size)); }

/// Into how many parts to split each of `groups` vectors of work, so that the GPU fills and its last wave is short.
/// Each part takes at least one of the `steps` and leaves `bytes_each` in scratch.
inline index_t choose_splits(index_t groups, index_t steps, index_t bytes_each, const block_budget& budget) {
  constexpr index_t scratch_bytes = 7 << 20;
  const int resident = budget.resident_blocks();
  index_t blocks = smaller<index_t>(budget.tickets, scratch_bytes / bytes_each);
  if (groups * 8 <= resident) blocks = smaller<index_t>(blocks, resident); // one full wave
  if (blocks > resident) blocks -= blocks % resident;
  return larger<index_t>(smaller(blocks / groups, steps), 1);
}

} // namespace detail
GPUKIT_END_NAMESPACE
