// Quantises a bfloat16 matrix to fp8 with a scale for each block of 128 x 128, in one pass.
#include <gpukit/elementwise.cuh>
#include <gpukit/fused.cuh>
#include <gpukit/minmax.cuh>

#include <cuda_fp8.h>
#include <thrust/device_vector.h>

#include <cstdio>

int main() try {
  namespace ops = gpukit::ops;
  constexpr int down = 8;
  constexpr int across = 32;
  thrust::device_vector<__nv_bfloat16> weights(down * 128 * across * 128);
  thrust::device_vector<__nv_fp8_e4m3> quantised(weights.size());
  thrust::device_vector<float> scales(down * across);
  gpukit::transform(gpukit::indices(weights.size()), weights, [] __device__(std::int64_t i) { return i * sinf(i); });
  const auto blocks = [](auto& array) { return gpukit::view(array.data(), down, 128, across, 128); };

  const auto magnitude = [] __host__ __device__(__nv_bfloat16 x) { return fabsf(__bfloat162float(x)); };
  const auto to_scale = [] __host__ __device__(float largest) { return largest > 0 ? 448 / largest : 1; };
  gpukit::reduce_then_transform(blocks(weights), {1, 3}, gpukit::view(scales.data(), down, across),
                                ops::then(ops::mapped(magnitude, ops::max{}), to_scale), blocks(quantised),
                                [] __device__(__nv_bfloat16 x, float scale) { return __bfloat162float(x) * scale; });

  const auto high = static_cast<float>(gpukit::max(gpukit::slice(blocks(quantised), 0, 0, 1)));
  std::printf("the first row of blocks reaches %.0f\n", high);
  return high == 448 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "This example needs a GPU: %s\n", error.what());
  return 1;
}
