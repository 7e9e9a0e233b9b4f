// A fault poisons the whole process, so this test is a program of its own.
#define GPUKIT_DEBUG_SYNC
#define GPUKIT_NVTX

#include "../support/gpu.cuh"

#include <gpukit/elementwise.cuh>
#include <gpukit/segments.cuh>

#include <catch2/matchers/catch_matchers_string.hpp>

namespace {

struct traps_at_two {
  __device__ int operator()(int x) const {
    if (x == 2) __trap();
    return x;
  }
};

} // namespace

TEST_CASE("with GPUKIT_DEBUG_SYNC the call itself throws for a bad offset, once", "[gpu]") {
  test::require_gpu();
  const auto x = test::on_device({1.F, 2.F, 3.F});
  const auto falling = test::on_device({0, 2, 1});
  const auto out = test::on_device({0.F, 0.F});
  CHECK_THROWS_AS(gpukit::reduce_segments(x, falling, out, gpukit::ops::sum{}), std::invalid_argument);
  CHECK_NOTHROW(gpukit::synchronize());
}

TEST_CASE("with GPUKIT_DEBUG_SYNC captures work, and a fault names its call", "[gpu][heavy]") {
  test::require_gpu();
  const auto x = test::on_device({1, 1, 1});
  test::graph([&](cudaStream_t stream) { gpukit::add(x, x, x, stream); }).replay();
  CHECK(x.at(2) == 2);
  CHECK_THROWS_WITH(gpukit::transform(x, x, traps_at_two{}), Catch::Matchers::StartsWith("in gpukit::transform"));
}
