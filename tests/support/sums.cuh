// Sums that need scratch and whose results tell them apart, for the tests of streams and graphs.
#pragma once

#include "gpu.cuh"

#include <gpukit/elementwise.cuh>
#include <gpukit/reduce.cuh>

namespace test::sums {

inline constexpr int size = 1 << 20; // many blocks, so that every sum needs scratch
inline constexpr std::int64_t MiB = 1 << 20;

/// The sum of its first n elements is n, so calls of different lengths cannot pass for each other.
inline device_array<int> ones() {
  device_array<int> x(size);
  gpukit::fill(x, 1);
  gpukit::check(cudaDeviceSynchronize());
  return x;
}

inline void sum_into(const device_array<int>& x, int n, std::int64_t* out, cudaStream_t stream) {
  gpukit::reduce_into(gpukit::view(x.data(), n), out, gpukit::ops::sum{}, stream);
}

/// Element i must be size - i.
inline bool counts_down(const device_array<std::int64_t>& sums) {
  const auto seen = sums.to_host();
  return std::all_of(seen.begin(), seen.end(), [&](const std::int64_t& s) { return s == size - (&s - seen.begin()); });
}

template <class Count>
__global__ void sleep_for(Count microseconds) {
  for (int i = 0; i < microseconds; i += 100) __nanosleep(100'000);
}

} // namespace test::sums
