// Clips the gradients of 300 tensors by their global norm and takes a step with momentum. That is two launches in one
// graph, and the norm never leaves the GPU.
#include <gpukit/concat.cuh>

#include <thrust/device_vector.h>

#include <cmath>
#include <cstdio>
#include <vector>

namespace ops = gpukit::ops;
using tensors = std::vector<thrust::device_vector<float>>;

constexpr float longest_norm = 100;
constexpr float rate = 0.5F;
constexpr float decay = 0.9F;

void clip_and_step(tensors& weights, tensors& gradients, tensors& momenta, float* scale, cudaStream_t stream) {
  const auto w = gpukit::concat(weights);
  const auto g = gpukit::concat(gradients);
  const auto m = gpukit::concat(momenta);

  const auto square = [] __host__ __device__(float x) { return x * x; };
  const auto to_scale = [] __host__ __device__(float squares) { return fminf(1, longest_norm / sqrtf(squares)); };
  gpukit::reduce_into(g, scale, ops::then(ops::mapped(square, ops::sum{}), to_scale), stream);

  const auto step = [scale] __device__(float weight, float gradient, float momentum) {
    momentum = decay * momentum + *scale * gradient;
    return cuda::std::make_tuple(weight - rate * momentum, momentum);
  };
  gpukit::transform(gpukit::zip(w, g, m), gpukit::zip(w, m), step, stream);
}

tensors model(float value) {
  tensors all;
  for (int layer = 0; layer < 100; ++layer) {
    for (const int size : {9'900, 99, 1}) all.emplace_back(size, value);
  }
  return all;
}

int main() try {
  tensors weights = model(1);
  tensors gradients = model(2); // a million of them, so their norm is 2000
  tensors momenta = model(0);
  thrust::device_vector<float> scale(1);

  cudaStream_t stream = cudaStreamPerThread;
  cudaGraph_t graph{};
  cudaGraphExec_t ready{};
  gpukit::check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  clip_and_step(weights, gradients, momenta, scale.data().get(), stream);
  gpukit::check(cudaStreamEndCapture(stream, &graph));
  gpukit::check(cudaGraphInstantiate(&ready, graph));
  for (int step = 0; step < 2; ++step) gpukit::check(cudaGraphLaunch(ready, stream));
  gpukit::synchronize(stream);
  gpukit::check(cudaGraphExecDestroy(ready));
  gpukit::check(cudaGraphDestroy(graph));

  const float factor = scale[0];
  const float weight = weights.back().back();
  std::printf("gradients were scaled by %.3f, and two steps moved each weight from 1 to %.3f\n", factor, weight);
  return std::abs(factor - 0.05) < 1e-6 && std::abs(weight - 0.855) < 1e-5 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "This example needs a GPU: %s\n", error.what());
  return 1;
}
