// A GPU without memory pools, as a stand-in for the one call that needs them shows it.
#include "../support/gpu.cuh"

#define cudaMallocAsync(...) cudaErrorNotSupported
#include <gpukit/transpose.cuh>

#include <catch2/matchers/catch_matchers_string.hpp>

TEST_CASE("without memory pools, a rectangle in place says why it cannot be done", "[gpu]") {
  test::require_gpu();
  const auto matrix = test::on_device({1, 2, 3, 4, 5, 6});
  CHECK_THROWS_WITH(gpukit::transpose_in_place(gpukit::view(matrix.data(), 2, 3)),
                    Catch::Matchers::ContainsSubstring("memory pool, and this GPU has none"));
  CHECK((matrix.to_host() == test::host_array<int>{1, 2, 3, 4, 5, 6}));
}
