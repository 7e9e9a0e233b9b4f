// Adam minimises the squared distance to 3. Each step updates three arrays in place and writes a bf16 copy of the
// weights, all in one pass.
#include <gpukit/elementwise.cuh>
#include <gpukit/minmax.cuh>

#include <thrust/device_vector.h>

#include <cmath>
#include <cstdio>

struct adam {
  float rate; ///< with the correction for the moments' start at 0

  explicit adam(int step) : rate(0.05 * std::sqrt(1 - std::pow(0.999, step)) / (1 - std::pow(0.9, step))) {}

  __device__ auto operator()(float weight, float gradient, float mean, float square) const {
    mean += 0.1F * (gradient - mean);
    square += 0.001F * (gradient * gradient - square);
    weight -= rate * mean / (sqrtf(square) + 1e-8F);
    return cuda::std::make_tuple(weight, mean, square, weight);
  }
};

int main() try {
  constexpr int size = 1 << 20;
  thrust::device_vector<float> weights(size);
  thrust::device_vector<float> gradients(size);
  thrust::device_vector<float> means(size);
  thrust::device_vector<float> squares(size);
  thrust::device_vector<__nv_bfloat16> narrow(size);
  gpukit::transform(gpukit::indices(size), weights, [] __device__(std::int64_t i) { return i % 7; });

  for (int step = 1; step <= 300; ++step) {
    gpukit::transform(weights, gradients, [] __device__(float weight) { return 2 * (weight - 3); });
    gpukit::transform(gpukit::zip(weights, gradients, means, squares), gpukit::zip(weights, means, squares, narrow),
                      adam(step));
  }

  const auto range = gpukit::minmax(narrow);
  const float low = range.min;
  const float high = range.max;
  std::printf("the weights lie between %.3f and %.3f\n", low, high);
  return low > 2.95F && high < 3.05F ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "This example needs a GPU: %s\n", error.what());
  return 1;
}
