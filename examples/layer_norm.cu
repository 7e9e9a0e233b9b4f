// Adds a residual, writes the sum out, and takes its layer norm with a gain and a bias, all in one pass.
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
  namespace ops = gpukit::ops;
  constexpr int tokens = 2048;
  constexpr int width = 768;
  thrust::device_vector<float> x(tokens * width);
  thrust::device_vector<float> residual(x.size(), 100);
  thrust::device_vector<float> y(x.size());
  thrust::device_vector<float> gain(width, 2);
  thrust::device_vector<float> bias(width, 5);
  gpukit::transform(gpukit::indices(x.size()), x, [] __device__(std::int64_t i) { return sinf(i); });
  const auto rows = [](auto& array) { return gpukit::view(array.data(), tokens, width); };

  const auto total = [] __host__ __device__(float a, float b, float, float) { return a + b; };
  const auto to_standard = [] __host__ __device__(gpukit::moments_result m) {
    return standard{static_cast<float>(m.mean), rsqrtf(static_cast<float>(m.variance()) + 1e-5F)};
  };
  gpukit::reduce_then_transform(
      gpukit::zip(rows(x), rows(residual), gpukit::broadcast(gain, rows(x)), gpukit::broadcast(bias, rows(x))), -1,
      gpukit::discard, ops::then(ops::mapped(total, ops::moments{}), to_standard), gpukit::zip(rows(residual), rows(y)),
      [] __device__(float a, float b, float scale, float shift, standard s) {
        return cuda::std::make_tuple(a + b, (a + b - s.mean) * s.per_deviation * scale + shift);
      });

  const auto after = gpukit::reduce(y, ops::moments{});
  std::printf("normalised: mean %.3f, variance %.3f\n", after.mean, after.variance());
  return std::abs(after.mean - 5) < 1e-3 && std::abs(after.variance() - 4) < 1e-3 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "This example needs a GPU: %s\n", error.what());
  return 1;
}
