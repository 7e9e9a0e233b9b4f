// Normalises a batch of images by each channel's mean and deviation, with no trip to the host.
#include <gpukit/elementwise.cuh>
#include <gpukit/fused.cuh>
#include <gpukit/moments.cuh>

#include <thrust/device_vector.h>

#include <cstdio>

struct standard {
  float mean;
  float per_deviation;
};

int main() try {
  thrust::device_vector<float> pixels(32 * 3 * 224 * 224);
  gpukit::transform(gpukit::indices(pixels.size()), pixels, [] __device__(std::int64_t i) { return i % 251; });
  const auto images = gpukit::view(pixels.data(), 32, 3, 224, 224);

  const auto to_standard = [] __host__ __device__(gpukit::moments_result m) {
    return standard{static_cast<float>(m.mean), static_cast<float>(1 / sqrt(m.variance()))};
  };
  gpukit::reduce_then_transform(images, {0, 2, 3}, gpukit::discard,
                                gpukit::ops::then(gpukit::ops::moments{}, to_standard), images,
                                [] __device__(float x, standard s) { return (x - s.mean) * s.per_deviation; });

  const auto after = gpukit::reduce(images, gpukit::ops::moments{});
  std::printf("normalised: mean %.4f, variance %.4f\n", after.mean, after.variance());
  return std::abs(after.mean) < 1e-4 && std::abs(after.variance() - 1) < 1e-4 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "This example needs a GPU: %s\n", error.what());
  return 1;
}
