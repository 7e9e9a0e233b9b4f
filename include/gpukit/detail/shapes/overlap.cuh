// Whether two strided arrays share a byte.
#pragma once

#include <gpukit/detail/shapes/axes.cuh>

#include <numeric>
#include <utility>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// The x below `modulus` for which a * x leaves the remainder 1, by Euclid's algorithm. Precondition: one exists.
inline index_t modular_inverse(index_t a, index_t modulus) {
  index_t remainders[2] = {modulus, a % modulus};
  index_t factors[2] = {0, 1};
  while (remainders[1] > 0) {
    const index_t quotient = remainders[0] / remainders[1];
    remainders[0] = std::exchange(remainders[1], remainders[0] - quotient * remainders[1]);
    factors[0] = std::exchange(factors[1], factors[0] - quotient * factors[1]);
  }
  return (factors[0] + modulus) % modulus;
}

/// Decides whether a target is a sum of stride * count over some terms, each count from 0 to its term's limit.
class stride_sums {
public:
  void add(index_t stride, index_t limit) {
    if (stride == 0 || limit == 0) return;
    int place = 0;
    while (place < size_ && terms_[place].stride < stride) ++place;
    if (place == size_ || terms_[place].stride != stride) {
      for (int i = size_++; i > place; --i) terms_[i] = terms_[i - 1];
      terms_[place] = {stride, 0};
    }
    terms_[place].limit += limit;
  }

  /// The problem is NP-hard, but for slices of one array the terms split, between two of its axes, into halves that can
  /// share the target in only a few ways. A search that runs out of steps answers yes, the safe side.
  [[nodiscard]] bool reach(index_t target) const {
    int steps_left = 1 << 14;
    return size_ == 0 ? target == 0 : search(0, size_, target, steps_left);
  }

private:
  struct term {
    index_t stride;
    index_t limit;
  };

  /// The values first, first + step, and so on.
  struct shares {
    index_t first;
    index_t step;
    index_t count;
  };

  /// One term that reaches every sum of the terms [begin, end), and perhaps more.
  [[nodiscard]] term joined(int begin, int end) const {
    index_t common = 0;
    index_t most = 0;
    for (int i = begin; i < end; ++i) {
      common = std::gcd(common, terms_[i].stride);
      most += terms_[i].stride * terms_[i].limit;
    }
    return {common, most / common};
  }

  /// The shares of the target that `low` can take so that `high` can take the rest. With strides of 4 and 128 and a
  /// target of 264, they are 8, 136 and 264, as far as the limits allow.
  static shares share_out(term low, term high, index_t target) {
    const index_t common = std::gcd(low.stride, high.stride);
    if (target % common != 0) return {0, 0, 0};
    const index_t period = high.stride / common;
    const auto solution =
        static_cast<index_t>(__int128_t{target / common} * modular_inverse(low.stride / common, period) % period);
    const index_t least = ceil_div(larger<index_t>(target - high.stride * high.limit, 0), low.stride);
    const index_t first = least + ((solution - least) % period + period) % period;
    const index_t last = smaller(low.limit, target / low.stride);
    if (first > last) return {0, 0, 0};
    return {first * low.stride, smaller(period, last + 1) * low.stride, (last - first) / period + 1};
  }

  bool search(int begin, int end, index_t target, int& steps_left) const {
    if (end - begin == 1)
      return target % terms_[begin].stride == 0 && target / terms_[begin].stride <= terms_[begin].limit;
    int split = 0;
    shares fewest{0, 0, INT64_MAX};
    for (int middle = begin + 1; middle < end && fewest.count > 1; ++middle) {
      const shares ways = share_out(joined(begin, middle), joined(middle, end), target);
      if (ways.count >= fewest.count) continue;
      split = middle;
      fewest = ways;
    }
    for (index_t i = 0; i < fewest.count; ++i) {
      const index_t share = fewest.first + i * fewest.step;
      if (--steps_left < 0) return true;
      if (search(begin, split, share, steps_left) && search(split, end, target - share, steps_left)) return true;
    }
    return false;
  }

  term terms_[2 * max_rank + 1]{}; // by rising stride
  int size_ = 0;
};

/// Exact for any two slices of one array.
inline bool overlaps(const array_info& a, const array_info& b) {
  if (a.shape.size() == 0 || b.shape.size() == 0) return false;
  if (a.lowest() + a.span_bytes() <= b.lowest() || b.lowest() + b.span_bytes() <= a.lowest()) return false;
  // Count a's bytes from its lowest and b's from its highest: they meet where the two offsets fill the distance.
  stride_sums sums;
  for (const array_info* array : {&a, &b}) {
    sums.add(1, array->element_bytes - 1);
    for (int d = 0; d < array->shape.rank; ++d) sums.add(magnitude(array->stride[d]), array->shape.extent[d] - 1);
  }
  return sums.reach(static_cast<index_t>(b.lowest() + b.span_bytes() - 1 - a.lowest()));
}

/// Whether two elements of one array share a byte, as they do along a stride of 0.
inline bool overlaps_itself(const array_info& array) {
  if (array.is_contiguous() || array.shape.size() == 0) return false;
  axis_list<1> axes;
  for (int d = 0; d < array.shape.rank; ++d) axes.push_back({array.shape.extent[d], {array.stride[d]}});
  // With the largest stride first, the spans below are apart in all usual layouts, and no search is needed.
  array_info first = array;
  axes = sorted_by_stride(axes, 0);
  for (int d = 0; d < axes.rank; ++d) {
    first.shape.extent[d] = axes.axes[d].extent;
    first.stride[d] = axes.axes[d].stride[0];
  }
  // Two elements first differ along some axis d, and moving both alike puts one of them at index 0 there.
  for (int d = 0; d < axes.rank; ++d) {
    array_info others = first;
    others.address += first.stride[d];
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
