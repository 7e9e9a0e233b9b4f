// The softmax of each row of half-precision scores, with a causal mask, in place and in one pass.
#include <gpukit/elementwise.cuh>
#include <gpukit/fused.cuh>

#include <thrust/device_vector.h>

#include <cstdio>

int main() try {
  constexpr int tokens = 1000;
  thrust::device_vector<__half> storage(tokens * tokens);
  gpukit::transform(gpukit::indices(storage.size()), storage,
                    [] __device__(std::int64_t i) { return i % tokens > i / tokens ? -INFINITY : 4 * sinf(i); });
  const auto scores = gpukit::view(storage.data(), tokens, tokens);

  gpukit::reduce_then_transform(scores, -1, gpukit::discard, gpukit::ops::logsumexp{}, scores,
                                [] __device__(__half x, gpukit::logsumexp_result<float> r) {
                                  return __expf(__half2float(x) - r.max) * (1 / r.sum);
                                });

  const float mean_total = gpukit::sum(scores) / tokens;
  std::printf("a row adds up to %.4f on average\n", mean_total);
  return std::abs(mean_total - 1) < 1e-3 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "This example needs a GPU: %s\n", error.what());
  return 1;
}
