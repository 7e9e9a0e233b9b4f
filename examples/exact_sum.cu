// One ill-conditioned array, shuffled three ways, summed by CUB and by exact_sum.
#include <gpukit/exact_sum.cuh>

#include <cub/device/device_reduce.cuh>
#include <thrust/device_vector.h>

#include <algorithm>
#include <cstdio>
#include <random>

int main() try {
  // Large values that cancel in pairs, and a 1.
  std::mt19937 random(1);
  std::lognormal_distribution<float> large(10, 3);
  std::vector<float> values{1};
  for (int i = 0; i < 1'000'000; ++i) {
    const float x = large(random);
    values.insert(values.end(), {x, -x});
  }

  thrust::device_vector<float> total(1);
  thrust::device_vector<char> scratch(1 << 20);
  bool right = true;
  for (int shuffle = 1; shuffle <= 3; ++shuffle) {
    std::shuffle(values.begin(), values.end(), random);
    const thrust::device_vector<float> shuffled = values;
    std::size_t bytes = scratch.size();
    gpukit::check(cub::DeviceReduce::Sum(scratch.data().get(), bytes, shuffled.begin(), total.begin(), values.size()));
    const float exact = gpukit::exact_sum(shuffled);
    std::printf("shuffle %d: CUB %10g, exact_sum %g\n", shuffle, static_cast<float>(total[0]), exact);
    right = right && exact == 1;
  }
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "This example needs a GPU: %s\n", error.what());
  return 1;
}
