// Hard inputs for exact sums, and the exact sum's own arithmetic run on the host.
#pragma once

#include "reference.cuh"

#include <gpukit/exact_sum.cuh>

namespace test {

/// Finite values over the lowest `exponents` exponents, nine in ten of which cancel in pairs.
template <class T>
host_array<T> cancelling_values(std::int64_t size, int exponents, std::mt19937_64& random) {
  constexpr int half_bits = std::is_same_v<T, __half> ? 10 : 7;
  constexpr int fraction_bits = sizeof(T) == 2 ? half_bits : std::numeric_limits<T>::digits - 1;
  constexpr std::uint64_t sign = std::uint64_t{1} << (8 * sizeof(T) - 1);
  const std::uint64_t limit = std::min<std::uint64_t>(exponents, (sign >> fraction_bits) - 1);
  host_array<T> values(size);
  std::uint64_t bits = 0;
  for (std::int64_t i = 0; i < size; ++i) {
    const bool stays = i >= size - size / 10 - 1; // and is small, so that losing any large term would show
    const std::uint64_t exponent = random() % (stays ? limit / 2 + 1 : limit);
    bits = i % 2 == 1 && !stays ? bits ^ sign
                                : (random() & sign) | exponent << fraction_bits | random() >> (64 - fraction_bits);
    std::memcpy(static_cast<void*>(&values[i]), &bits, sizeof(T));
  }
  return values;
}

template <class T>
auto exact_state(const T* values, std::int64_t count) {
  const auto op = gpukit::ops::exact_sum{}.for_element<T>();
  std::uint64_t words[op.workspace_words];
  auto running = op.start({words, 1});
  for (std::int64_t i = 0; i < count; ++i) running = op.take(running, values[i]);
  return op.settle(running);
}

template <class T>
auto serial_exact_sum(const host_array<T>& values) {
  return exact_state(values.data(), values.size()).rounded();
}

template <class Result, class T>
bool is_right(gpukit::ops::exact_sum, Result result, elements<T> in) {
  return same_value(result, exact_state(in.first, in.count).rounded());
}

} // namespace test
