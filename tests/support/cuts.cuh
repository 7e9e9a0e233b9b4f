// Drawn lengths of segments or of a concat's arrays, and the rule for the empty ones.
#pragma once

#include "drawn_array.cuh"
#include "exact.cuh"

namespace test {

/// From `first` on, and ending near `first + total`. The lengths follow one of the distributions that kernels treat
/// differently.
inline std::vector<std::int64_t> any_offsets(std::int64_t first, std::int64_t total, std::int64_t most_segments,
                                             dice& d) {
  const std::int64_t kind = d.below(6);
  const std::int64_t usual = d.one_in(3) ? d.pick({1, 4, 32, 64, 1024}) : d.log_between(1, total + 1);
  const auto length = [&]() -> std::int64_t {
    if (kind == 0) return usual;
    if (kind == 1) return d.below(usual + 1);
    if (kind == 2) return d.one_in(20) ? d.below(usual + 1) : 0;
    if (kind == 3) return d.one_in(300) ? d.below(total + 1) : d.below(8);
    return (total + 1) / (1 + d.below(total + 1)) - d.below(2); // a power law
  };
  std::vector<std::int64_t> offsets{first};
  do {
    offsets.push_back(std::min(offsets.back() + length(), first + total));
  } while (static_cast<std::int64_t>(offsets.size()) <= most_segments &&
           (offsets.back() < first + total || d.one_in(2)));
  return offsets;
}

/// As is_right, where an extreme of no elements is NaN, or the integer that everything beats, with the index -1.
template <class Op, class Result, class T>
bool is_right_for_segment(const Op& op, const Result& result, elements<T> in) {
  if constexpr (std::is_same_v<Op, gpukit::ops::max> && std::is_integral_v<T>) {
    if (in.count == 0) return result == std::numeric_limits<T>::min();
  } else if constexpr (std::is_same_v<Op, gpukit::ops::argmin> && std::is_integral_v<T>) {
    if (in.count == 0) return result.value == std::numeric_limits<T>::max() && result.index == -1;
  }
  return is_right(op, result, in);
}

} // namespace test
