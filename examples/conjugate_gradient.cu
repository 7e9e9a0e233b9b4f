// Conjugate gradients for a tridiagonal system. One iteration is captured once and replayed, and its scalars never
// leave the GPU.
#include <gpukit/elementwise.cuh>
#include <gpukit/fused.cuh>

#include <thrust/device_vector.h>

#include <cstdio>

/// u + sign * (*top / *bottom) * v
struct add_scaled {
  const double* top;
  const double* bottom;
  double sign;
  __device__ double operator()(double u, double v) const { return u + sign * *top / *bottom * v; }
};

int main() try {
  using gpukit::view, gpukit::zip;
  namespace ops = gpukit::ops;
  constexpr int n = 1 << 20;
  thrust::device_vector<double> x(n, 0);
  thrust::device_vector<double> r(n, 1); // the residual, which starts as the right-hand side
  thrust::device_vector<double> padded(n + 2, 0);
  thrust::device_vector<double> ap(n);
  thrust::device_vector<double> scalars(3);
  const auto p = view(padded.data() + 1, n);
  double* const rr = scalars.data().get();
  double* const next_rr = rr + 1;
  double* const pap = rr + 2;

  cudaStream_t stream{};
  gpukit::check(cudaStreamCreate(&stream));
  const auto squares = ops::mapped([] __host__ __device__(double v) { return v * v; }, ops::sum{});
  const auto products = ops::mapped(cuda::std::multiplies<>{}, ops::sum{});
  const auto row_and_p = [] __host__ __device__(double left, double middle, double right) {
    return cuda::std::make_tuple(3 * middle - left - right, middle);
  };
  gpukit::fill(p, 1, stream);
  gpukit::reduce_into(r, rr, squares, stream);

  gpukit::check(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
  gpukit::transform_then_reduce(zip(view(padded.data(), n), p, view(padded.data() + 2, n)), zip(ap, gpukit::discard),
                                row_and_p, pap, products, stream);
  gpukit::transform(zip(x, p), x, add_scaled{rr, pap, 1}, stream);
  gpukit::transform_then_reduce(zip(r, ap), r, add_scaled{rr, pap, -1}, next_rr, squares, stream);
  gpukit::transform(zip(r, p), p, add_scaled{next_rr, rr, 1}, stream);
  gpukit::check(cudaMemcpyAsync(rr, next_rr, sizeof(double), cudaMemcpyDeviceToDevice, stream));
  cudaGraph_t graph{};
  gpukit::check(cudaStreamEndCapture(stream, &graph));
  cudaGraphExec_t iteration{};
  gpukit::check(cudaGraphInstantiate(&iteration, graph));

  constexpr int iterations = 30;
  for (int i = 0; i < iterations; ++i) gpukit::check(cudaGraphLaunch(iteration, stream));
  gpukit::check(cudaStreamSynchronize(stream));
  gpukit::check(cudaGraphExecDestroy(iteration));
  gpukit::check(cudaGraphDestroy(graph));
  gpukit::check(cudaStreamDestroy(stream));

  const double residual = std::sqrt(static_cast<double>(scalars[1]));
  std::printf("after %d iterations the residual is %.1e\n", iterations, residual);
  return residual < 1e-9 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "This example needs a GPU: %s\n", error.what());
  return 1;
}
