// Whether two strided arrays share a byte.
#pragma once

#include <gpukit/detail/plan/axes.cuh>

#include <numeric>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Decides whether some sum of stride * count, each count within its limit, falls in a range.
class stride_sums {
public:
  void add(index_t stride, index_t limit) {
    if (stride == 0 || limit == 0) return;
    int place = 0;
    while (place < count_ && terms_[place].stride < stride) ++place;
    if (place == count_ || terms_[place].stride != stride) {
      for (int i = count_++; i > place; --i) terms_[i] = terms_[i - 1];
      terms_[place] = {stride, 0};
    }
    terms_[place].limit += limit;
  }

  [[nodiscard]] bool reach(index_t low, index_t high) const {
    int budget = 1 << 16;
    return search(count_, low, high, budget);
  }

private:
  // The problem is NP-hard, but slices of one array leave a few candidates for each stride. A search that runs out
  // of budget answers yes, the safe side.
  bool search(int count, index_t low, index_t high, int& budget) const {
    if (count == 0) return low <= 0 && 0 <= high;
    const term last = terms_[count - 1];
    index_t rest = 0;
    index_t common = last.stride;
    for (int i = 0; i < count - 1; ++i) {
      rest += terms_[i].stride * terms_[i].limit;
      common = std::gcd(common, terms_[i].stride);
    }
    if (high < 0 || high / common * common < low) return false;
    const index_t most = smaller(last.limit, high / last.stride);
    for (index_t n = ceil_div(larger<index_t>(low - rest, 0), last.stride); n <= most; ++n) {
      --budget;
      if (budget < 0 || search(count - 1, low - n * last.stride, high - n * last.stride, budget)) return true;
    }
    return false;
  }

  struct term {
    index_t stride;
    index_t limit;
  };
  term terms_[2 * max_rank]{}; // by rising stride
  int count_ = 0;
};

/// Exact for interleaved arrays and for sub-matrices of one pitch. Precondition: strides are not negative.
inline bool overlaps(const array_info& a, const array_info& b) {
  if (a.shape.size() == 0 || b.shape.size() == 0) return false;
  if (a.address + a.span_bytes() <= b.address || b.address + b.span_bytes() <= a.address) return false;
  // Count a's elements from its first and b's from its last: they meet where the two offsets fill the distance.
  stride_sums sums;
  for (const array_info* array : {&a, &b}) {
    for (int d = 0; d < array->shape.rank; ++d) sums.add(array->stride[d], array->shape.extent[d] - 1);
  }
  const auto distance = static_cast<index_t>(b.address + b.span_bytes() - 1 - a.address);
  return sums.reach(distance - (a.element_bytes - 1) - (b.element_bytes - 1), distance);
}

/// Whether two elements of one array share a byte, as they do along a stride of 0.
inline bool overlaps_itself(const array_info& array) {
  if (array.is_contiguous() || array.shape.size() == 0) return false;
  // Two elements first differ along some axis d, and moving both alike puts one of them at index 0 there.
  array_info first = array;
  for (int d = 0; d < array.shape.rank; ++d) {
    array_info others = first;
    others.address += array.stride[d];
    others.shape.extent[d] -= 1;
    first.shape.extent[d] = 1;
    if (overlaps(first, others)) return true;
  }
  return false;
}

/// Whether two arrays of one shape are the same elements in the same places.
inline bool coincide(const array_info& a, const array_info& b) {
  bool same = a.address == b.address && a.element_bytes == b.element_bytes && a.shape == b.shape;
  for (int d = 0; same && d < a.shape.rank; ++d) same = a.shape.extent[d] == 1 || a.stride[d] == b.stride[d];
  return same;
}

} // namespace detail
GPUKIT_END_NAMESPACE
