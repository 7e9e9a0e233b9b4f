// A dot product in one pass, with no array of products.
#include <gpukit/reduce.cuh>

#include <thrust/device_vector.h>

#include <cstdio>

int main() try {
  const thrust::device_vector<float> a(1 << 24, 0.5F);
  const thrust::device_vector<float> b(1 << 24, 3.0F);

  const float dot = gpukit::sum(gpukit::map(gpukit::zip(a, b), cuda::std::multiplies<>{}));

  std::printf("a . b = %.0f\n", dot);
  return dot == 1.5F * (1 << 24) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "This example needs a GPU: %s\n", error.what());
  return 1;
}
