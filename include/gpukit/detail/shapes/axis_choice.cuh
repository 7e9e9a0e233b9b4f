// The axes that a caller names.
#pragma once

#include <gpukit/detail/shapes/array_info.cuh>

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
      const int axis = checked_axis(function, axes_[i], s);
      if ((bits >> axis & 1) != 0) reject(function, "axis " + std::to_string(axis) + " is repeated in axes " + text());
      bits |= 1U << axis;
    }
    return bits;
  }

  [[nodiscard]] int size() const { return count_; }
  [[nodiscard]] int at(int i, const char* function, const shape& s) const {
    return checked_axis(function, axes_[i], s);
  }
  [[nodiscard]] std::string text() const { return list_text(axes_, count_); }

  /// The axes in the caller's order, counted from the front. Throws unless they name each axis of `s` once.
  [[nodiscard]] cuda::std::array<int, max_rank> permutation(const char* function, const shape& s) const {
    cuda::std::array<int, max_rank> order{};
    unsigned named = 0;
    for (int i = 0; i < smaller(count_, s.rank); ++i) {
      if (axes_[i] < -s.rank || axes_[i] >= s.rank) break;
      order[i] = at(i, function, s);
      named |= 1U << order[i];
    }
    if (count_ == s.rank && named == (1U << s.rank) - 1) return order;
    reject(function, "axes is " + text() + ", but a permutation of the " + std::to_string(s.rank) + " axes 0 to " +
                         std::to_string(s.rank - 1) + " is expected");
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

/// The same shape, but that each axis whose bit is not set has extent 1.
inline shape selected(shape s, unsigned mask) {
  for (int d = 0; d < s.rank; ++d) {
    if ((mask >> d & 1) == 0) s.extent[d] = 1;
  }
  return s;
}

} // namespace detail
GPUKIT_END_NAMESPACE
