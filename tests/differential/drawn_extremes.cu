#include "reductions.cuh"

#include <cuda_fp8.h>

namespace ops = gpukit::ops;
using test::check_reduction;

TEST_CASE("drawn argmax of bytes", "[gpu]") { check_reduction<std::int8_t>(ops::argmax{}); }

TEST_CASE("drawn argmax of masks", "[gpu]") { check_reduction<bool>(ops::argmax{}); }

TEST_CASE("drawn argmax of halves", "[gpu]") { check_reduction<__half, test::views::also_contiguous>(ops::argmax{}); }

TEST_CASE("drawn argmin of fp8", "[gpu]") { check_reduction<__nv_fp8_e5m2>(ops::argmin{}); }

TEST_CASE("drawn minmax of bytes", "[gpu]") { check_reduction<std::uint8_t>(ops::minmax{}); }

TEST_CASE("drawn minmax of shorts", "[gpu]") { check_reduction<short>(ops::minmax{}); }

TEST_CASE("drawn minmax of fp8 without NaN", "[gpu]") { check_reduction<__nv_fp8_e4m3>(ops::skip_nan(ops::minmax{})); }
