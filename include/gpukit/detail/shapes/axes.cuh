// The axes that several arrays are walked along together, and how they are simplified.
#pragma once

#include <gpukit/detail/shapes/array_info.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <int Operands>
struct axis {
  index_t extent;
  index_t stride[Operands];
};

/// Outermost axis first.
template <int Operands>
struct axis_list {
  int rank = 0;
  axis<Operands> axes[max_rank + 1]; // a plan may split one

  axis_list() {} // NOLINT(modernize-use-equals-default): a default would clear every axis

  void push_back(const axis<Operands>& a) { axes[rank++] = a; }

  /// Removes the innermost axis. With none left, that is a unit axis.
  axis<Operands> pop_back() { return rank > 0 ? axes[--rank] : axis<Operands>{1, {}}; }

  [[nodiscard]] const axis<Operands>* begin() const { return axes; }
  [[nodiscard]] const axis<Operands>* end() const { return axes + rank; }

  [[nodiscard]] index_t size() const {
    index_t product = 1;
    for (const auto& a : *this) product *= a.extent;
    return product;
  }
};

/// In the memory order of one operand: its longest stride first. Equal strides keep their order, and a stride of 0
/// goes first of all, since that axis only repeats the others.
template <int Operands>
axis_list<Operands> sorted_by_stride(const axis_list<Operands>& list, int operand) {
  const auto key = [=](const axis<Operands>& a) {
    return a.stride[operand] == 0 ? INT64_MAX : magnitude(a.stride[operand]);
  };
  axis_list<Operands> sorted;
  for (const auto& a : list) { // std::stable_sort would allocate
    int place = sorted.rank++;
    for (; place > 0 && key(sorted.axes[place - 1]) < key(a); --place) {
      sorted.axes[place] = sorted.axes[place - 1];
    }
    sorted.axes[place] = a;
  }
  return sorted;
}

/// The same walk without unit axes, and with neighbours joined where every operand steps evenly through both.
/// Of no elements, one empty axis is left.
template <int Operands>
axis_list<Operands> merged(const axis_list<Operands>& list) {
  axis_list<Operands> result;
  if (list.size() == 0) {
    result.push_back({0, {}});
    return result;
  }
  for (auto inner : list) {
    if (inner.extent == 1) continue;
    bool joins = result.rank > 0;
    for (int i = 0; joins && i < Operands; ++i) {
      joins = result.axes[result.rank - 1].stride[i] == inner.extent * inner.stride[i];
    }
    if (joins) inner.extent *= result.pop_back().extent;
    result.push_back(inner);
  }
  return result;
}

} // namespace detail
GPUKIT_END_NAMESPACE
