#include "reductions.cuh"

#include <cuda_fp8.h>

namespace ops = gpukit::ops;
using test::check_reduction;

TEST_CASE("drawn sums of bytes", "[gpu]") { check_reduction<std::uint8_t, test::views::also_contiguous>(ops::sum{}); }

TEST_CASE("drawn sums of masks", "[gpu]") { check_reduction<bool>(ops::sum{}); }

TEST_CASE("drawn sums of halves", "[gpu]") { check_reduction<__half>(ops::sum{}); }

TEST_CASE("drawn sums of fp8", "[gpu]") { check_reduction<__nv_fp8_e4m3>(ops::sum{}); }

TEST_CASE("drawn sums of doubles", "[gpu]") { check_reduction<double>(ops::sum{}); }

TEST_CASE("drawn sums in a few threads", "[gpu]") {
  check_reduction<std::uint8_t, test::views::strided, gpukit::policy<3, 1, 4>>(ops::sum{});
}

TEST_CASE("drawn sums in large blocks", "[gpu]") {
  check_reduction<float, test::views::strided, gpukit::policy<1000, 7>>(ops::sum{});
}
