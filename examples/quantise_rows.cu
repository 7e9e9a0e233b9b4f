// Quantises bfloat16 rows to int8 by each row's largest magnitude, in one pass.
#include <gpukit/elementwise.cuh>
#include <gpukit/fused.cuh>
#include <gpukit/minmax.cuh>

#include <thrust/device_vector.h>

#include <cstdio>

int main() try {
  constexpr int rows = 4096;
  constexpr int cols = 1000;
  thrust::device_vector<__nv_bfloat16> storage(rows * cols);
  gpukit::transform(gpukit::indices(storage.size()), storage, [] __device__(std::int64_t i) { return i * sinf(i); });
  thrust::device_vector<float> largest(rows);
  thrust::device_vector<std::int8_t> quantised(rows * cols);
  const auto weights = gpukit::view(storage.data(), rows, cols);

  const auto magnitude = [] __host__ __device__(__nv_bfloat16 x) { return fabsf(__bfloat162float(x)); };
  gpukit::reduce_then_transform(weights, 1, largest, gpukit::ops::mapped(magnitude, gpukit::ops::max{}),
                                gpukit::view(quantised.data(), rows, cols),
                                [] __device__(__nv_bfloat16 x, float limit) {
                                  return limit > 0 ? __float2int_rn(__bfloat162float(x) * (127 / limit)) : 0;
                                });

  const auto [low, high] = gpukit::minmax(quantised);
  std::printf("the quantised weights run from %d to %d\n", low, high);
  return low == -127 && high == 127 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "This example needs a GPU: %s\n", error.what());
  return 1;
}
