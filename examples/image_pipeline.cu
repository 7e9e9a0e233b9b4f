// From decoded RGB bytes to a network's input in one pass: crop, mirror, normalise, convert and make planar.
#include <gpukit/elementwise.cuh>

#include <thrust/device_vector.h>
#include <thrust/host_vector.h>

#include <algorithm>
#include <cstdio>
#include <random>

struct normalise {
  __host__ __device__ float operator()(std::uint8_t x, float mean, float scale) const { return (x - mean) * scale; }
};

int main() try {
  constexpr int images = 64;
  constexpr int side = 256;
  constexpr int crop = 224;
  constexpr int margin = (side - crop) / 2;
  thrust::host_vector<std::uint8_t> decoded(images * side * side * 3);
  std::generate(decoded.begin(), decoded.end(), std::minstd_rand());
  const thrust::device_vector<std::uint8_t> pixels = decoded;
  const thrust::device_vector<float> means{123.7F, 116.3F, 103.5F};
  const thrust::device_vector<float> scales{1 / 58.4F, 1 / 57.1F, 1 / 57.4F};
  thrust::device_vector<__half> planar(images * 3 * crop * crop);

  // These are all views, so nothing moves before the transform.
  const auto nhwc = gpukit::view(pixels.data(), images, side, side, 3);
  const auto cropped = gpukit::slice(gpukit::slice(nhwc, 1, margin, margin + crop), 2, margin, margin + crop);
  const auto nchw = gpukit::permuted(gpukit::flip(cropped, 2), {0, 3, 1, 2});
  gpukit::transform(gpukit::zip(nchw, gpukit::broadcast(means, nchw, 1), gpukit::broadcast(scales, nchw, 1)),
                    gpukit::view(planar.data(), images, 3, crop, crop), normalise{});

  // The last value is the blue of the crop's bottom left pixel.
  const std::uint8_t blue =
      gpukit::view(decoded.data(), images, side, side, 3)(images - 1, margin + crop - 1, margin, 2);
  const float expected = __half(normalise{}(blue, means[2], scales[2]));
  const float actual = static_cast<__half>(planar.back());
  std::printf("the last of %zu values is %.3f, and should be %.3f\n", planar.size(), actual, expected);
  return actual == expected ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "This example needs a GPU: %s\n", error.what());
  return 1;
}
