// Reductions whose states are more than a number.
#include "../support/drawn_source.cuh"
#include "reductions.cuh"

namespace ops = gpukit::ops;
using test::check_reduction;

TEST_CASE("drawn moments of bytes", "[gpu]") { check_reduction<std::int8_t>(ops::moments{}); }

TEST_CASE("drawn moments of long integers", "[gpu]") { check_reduction<std::int64_t>(ops::moments{}); }

TEST_CASE("drawn moments of doubles", "[gpu]") { check_reduction<double>(ops::moments{}); }

TEST_CASE("drawn logsumexp of floats", "[gpu]") { check_reduction<float>(ops::logsumexp{}); }

TEST_CASE("drawn folds in order", "[gpu]") { check_reduction<test::affine>(test::compose_affines()); }

TEST_CASE("drawn reductions with a user's workspace", "[gpu]") { check_reduction<short>(test::count_endings{}); }

TEST_CASE("drawn reductions of lazy sources", "[gpu]") {
  test::require_gpu();
  test::for_each_draw(200, [](test::dice& d) {
    const auto extents = test::any_shape(d);
    const test::drawn_source input(extents, d);
    CAPTURE(input.text());
    const auto values = input.values();
    const auto op = ops::fuse(ops::sum{}, ops::argmax{});
    test::check_whole(input.source(), values, op);
    test::check_along_axes(input.source(), extents, values, op, d);
  });
}
