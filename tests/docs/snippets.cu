// The manual's C++ blocks, which CMake extracts. These are the names that they take for granted.
#include "../support/gpu.cuh"

#include <gpukit/gpukit.cuh>

#include <cub/device/device_reduce.cuh>
#include <thrust/device_vector.h>
#include <thrust/extrema.h>

#undef assert
#define assert(...) CHECK((__VA_ARGS__))

namespace ops = gpukit::ops; // NOLINT(misc-unused-alias-decls): the blocks use it

#include <definitions.inc>

TEST_CASE("the manual's examples give what they say", "[gpu][thrust]") {
  test::require_gpu();
  const auto fresh = [] { return thrust::device_vector<float>{1, 2, 3, 4, 5, 6}; };
  const auto owner = gpukit::detail::make_stream(cudaStreamDefault);
  cudaStream_t stream = owner.get();
#include <statements.inc>
}
