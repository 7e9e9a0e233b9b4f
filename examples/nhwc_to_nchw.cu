// A batch of RGB images, from the interleaved layout that decoders give to the planar one that networks take.
#include <gpukit/transpose.cuh>

#include <thrust/device_vector.h>
#include <thrust/host_vector.h>

#include <algorithm>
#include <cstdint>
#include <cstdio>
#include <random>

int main() try {
  constexpr int images = 256;
  constexpr int height = 224;
  constexpr int width = 224;
  constexpr int channels = 3;
  const std::string gpu = gpukit::current_device().name;

  thrust::host_vector<std::uint8_t> pixels(images * height * width * channels);
  std::generate(pixels.begin(), pixels.end(), std::minstd_rand());
  const thrust::device_vector<std::uint8_t> interleaved = pixels;
  thrust::device_vector<std::uint8_t> planar(pixels.size());

  const auto nhwc = gpukit::view(interleaved.data(), images, height, width, channels);
  const auto nchw = gpukit::view(planar.data(), images, channels, height, width);
  gpukit::permute(nhwc, nchw, {0, 3, 1, 2}); // the first call also loads the kernel
  const gpukit::timer timer;
  gpukit::permute(nhwc, nchw, {0, 3, 1, 2});
  const float ms = timer.elapsed_ms();

  const thrust::host_vector<std::uint8_t> result = planar;
  const auto before = gpukit::view(pixels.data(), images, height * width, channels);
  const auto after = gpukit::view(result.data(), images, channels, height * width);
  bool right = true;
  for (int n = 0; n < images; ++n) {
    for (int pixel = 0; pixel < height * width; ++pixel) {
      for (int c = 0; c < channels; ++c) right = right && after(n, c, pixel) == before(n, pixel, c);
    }
  }
  std::printf("%d images from NHWC to NCHW on %s: %s, %.3f ms, %.0f GB/s\n", images, gpu.c_str(),
              right ? "right" : "WRONG", ms, 2e-6 * pixels.size() / ms);
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "This example needs a GPU: %s\n", error.what());
  return 1;
}
