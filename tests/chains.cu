// Dependent calls with no wait between them. Also built for sm_75, whose code cannot wait inside the kernel.
#include "support/gpu.cuh"

#include <gpukit/elementwise.cuh>
#include <gpukit/reduce.cuh>

using test::device_array;

namespace {

constexpr int size = 1 << 20;

/// A read-only load that a compiler would like to lift to the top of the kernel.
struct mean_plus_one {
  const std::int64_t* total;
  __device__ int operator()(int) const { return static_cast<int>(__ldg(total) / size) + 1; }
};

/// Lets the next kernel start at once, and writes late.
__global__ void write_late(std::int64_t* total, std::int64_t value) {
#if __CUDA_ARCH__ >= 900
  asm volatile("griddepcontrol.launch_dependents;");
#endif
  __nanosleep(200'000);
  *total = value;
}

} // namespace

TEST_CASE("each call sees what the one before it wrote", "[gpu]") {
  test::require_gpu();
  const device_array<int> x(size);
  const device_array<std::int64_t> total(1);
  const auto steps = [&](cudaStream_t stream) {
    for (int i = 0; i < 100; ++i) {
      gpukit::reduce_into(x, total.data(), gpukit::ops::sum{}, stream);
      gpukit::transform(x, x, mean_plus_one{total.data()}, stream);
    }
  };
  const test::graph chain(steps);
  gpukit::fill(x, 0, chain.stream());
  steps(chain.stream());
  chain.replay();
  CHECK(gpukit::sum(x, chain.stream()) == std::int64_t{200} * size);

  for (int i = 0; i < 20; ++i) gpukit::fill(x, 0, chain.stream()); // calls start early only in a run
  write_late<<<1, 1, 0, chain.stream()>>>(total.data(), std::int64_t{7} * size);
  gpukit::transform(x, x, mean_plus_one{total.data()}, chain.stream());
  CHECK(gpukit::sum(x, chain.stream()) == std::int64_t{8} * size);
}
