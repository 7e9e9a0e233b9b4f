// Also built with --use_fast_math, which must change none of these.
#include "reductions.cuh"

namespace ops = gpukit::ops;
using test::check_reduction;

TEST_CASE("drawn sums of floats", "[gpu]") { check_reduction<float, test::views::also_contiguous>(ops::sum{}); }

TEST_CASE("drawn argmax of floats", "[gpu]") { check_reduction<float>(ops::argmax{}); }

TEST_CASE("drawn exact sums of floats", "[gpu]") { check_reduction<float>(ops::exact_sum{}); }

TEST_CASE("drawn fused reductions of bf16 without NaN", "[gpu]") {
  check_reduction<__nv_bfloat16>(ops::skip_nan(ops::fuse(ops::sum{}, ops::min{}, ops::argmax{})));
}
