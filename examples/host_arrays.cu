// Ordinary host vectors, which may be larger than the card, streamed through it in chunks.
#include <gpukit/minmax.cuh>
#include <gpukit/streamed.cuh>

#include <cstdio>
#include <vector>

int main() try {
  std::vector<float> east(1 << 27, 3);
  const std::vector<float> north(east.size(), 4);
  std::vector<float> speed(east.size());
  east[100'000'000] = 30;

  gpukit::streamed::transform(gpukit::zip(east, north), speed,
                              [] __device__(float x, float y) { return hypotf(x, y); });

  gpukit::streamed::options options;
  options.device_bytes = 256 << 20;
  options.progress = [](std::int64_t done, std::int64_t total) { std::printf("\r%3.0f%%", 100.0 * done / total); };
  const auto [fastest, where] = gpukit::streamed::reduce(speed, gpukit::ops::argmax{}, options);

  std::printf(": the highest speed is %.2f, at %lld\n", fastest, static_cast<long long>(where));
  return where == 100'000'000 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "This example needs a GPU: %s\n", error.what());
  return 1;
}
