// Your own kernel on block_reduce and atomic_combine: the steepest step between neighbouring samples.
#include <gpukit/block.cuh>

#include <thrust/device_vector.h>

#include <cstdio>

constexpr int threads = 256;

__global__ void steepest_step(const float* samples, int count, float* steepest) {
  float mine = 0;
  for (int i = blockIdx.x * threads + threadIdx.x; i + 1 < count; i += gridDim.x * threads) {
    mine = gpukit::maximum{}(mine, fabsf(samples[i + 1] - samples[i]));
  }
  const float of_block = gpukit::block_reduce<threads>(mine, gpukit::maximum{});
  if (threadIdx.x == 0) gpukit::atomic_combine(steepest, of_block, gpukit::maximum{});
}

int main() try {
  constexpr int count = 1 << 22;
  thrust::device_vector<float> samples(count, 1);
  samples[123'456] = 8;
  thrust::device_vector<float> steepest(1, 0);

  steepest_step<<<512, threads>>>(samples.data().get(), count, steepest.data().get());
  gpukit::check(cudaGetLastError());

  const float found = steepest[0];
  std::printf("the steepest step is %g\n", found);
  return found == 7 ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "This example needs a GPU: %s\n", error.what());
  return 1;
}
