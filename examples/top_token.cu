// Picks the top token of each row of logits, with no trip to the host.
#include <gpukit/elementwise.cuh>
#include <gpukit/minmax.cuh>

#include <thrust/device_vector.h>

#include <cstdio>

int main() try {
  constexpr int batch = 64;
  constexpr int vocabulary = 50'257;
  thrust::device_vector<__half> storage(batch * vocabulary);
  const auto logits = gpukit::view(storage.data(), batch, vocabulary);
  // Row r peaks at token 700 r.
  gpukit::transform(gpukit::indices(batch, vocabulary), logits,
                    [] __device__(std::int64_t i) { return -fabsf(i % vocabulary - 700 * (i / vocabulary)); });
  thrust::device_vector<gpukit::result_t<gpukit::ops::argmax, __half>> top(batch);

  gpukit::reduce_axis(logits, 1, top, gpukit::ops::argmax{});

  const gpukit::arg_result<__half> last = top.back();
  std::printf("the last row's top token is %lld\n", static_cast<long long>(last.index));
  return last.index == 700 * (batch - 1) ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "This example needs a GPU: %s\n", error.what());
  return 1;
}
