// Seeded draws of sizes, shapes and types.
#pragma once

#include "race.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <array>
#include <cmath>

namespace bench {

inline std::int64_t between(std::int64_t low, std::int64_t high) {
  return std::uniform_int_distribution<std::int64_t>(low, high)(random());
}

/// Evenly on a logarithmic scale.
inline std::int64_t log_between(double low, double high) {
  return std::llround(std::exp(std::uniform_real_distribution<double>(std::log(low), std::log(high))(random())));
}

/// Bytes of whole elements, from one on. Half the draws are large enough for the memory to be the limit.
template <class T>
std::int64_t any_bytes(std::int64_t most = 2 * GiB - 1) {
  const std::int64_t bytes = log_between(between(0, 1) == 0 ? 1 : most / 8, most);
  return std::max<std::int64_t>(bytes / sizeof(T), 1) * sizeof(T);
}

/// Extents whose product is at most `size`, and near it. Every way to share out its digits is as likely as any other.
template <int Rank>
std::array<std::int64_t, Rank> any_extents(std::int64_t size) {
  std::array<std::int64_t, Rank> extents{};
  for (int d = 0; d < Rank - 1; ++d) {
    const double share = 1 - std::pow(std::uniform_real_distribution<>()(random()), 1. / (Rank - 1 - d));
    extents[d] = std::llround(std::pow(size, share));
    size /= extents[d];
  }
  extents.back() = size;
  std::shuffle(extents.begin(), extents.end(), random());
  return extents;
}

inline int any_offset() { return between(0, 1) * between(1, 15); }
inline clock any_clock() { return static_cast<clock>(between(0, 2)); }

/// Calls visit(T{}) for each type that the speed targets name.
template <class Visit>
void for_each_type(Visit visit) {
  visit(std::int8_t{});
  visit(short{});
  visit(int{});
  visit(std::int64_t{});
  visit(bool{});
  visit(__half{});
  visit(__nv_bfloat16{});
  visit(float{});
  visit(double{});
}

} // namespace bench
