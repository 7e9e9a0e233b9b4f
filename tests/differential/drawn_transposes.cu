#include "../support/drawn_array.cuh"

#include <gpukit/transpose.cuh>

#include <catch2/catch_template_test_macros.hpp>

using test::blob;
using test::dice;
using test::drawn_array;

TEMPLATE_TEST_CASE("drawn permutations", "[gpu]", std::uint8_t, __half, float, double, blob<16>, (blob<3, 1>),
                   (blob<12, 4>)) {
  test::require_gpu();
  test::for_each_draw(150, [](dice& d) {
    const drawn_array<TestType> in(test::any_shape(d), d);
    const auto order = d.order<test::drawn_rank>();
    const auto turned = in.where.permuted(order);
    const drawn_array<TestType> out(turned.extents, d, test::use::output);
    CAPTURE(in.where.text(), order, out.where.text());
    gpukit::permute(in.view(), out.view(), order);
    REQUIRE((out.read() == turned.pick_from(in.memory)));
  });
}

TEMPLATE_TEST_CASE("drawn transposes in place", "[gpu]", std::uint8_t, float, (blob<3, 1>)) {
  test::require_gpu();
  test::for_each_draw(50, [](dice& d) {
    const std::int64_t rows = d.log_between(1, 600);
    const test::layout<2> where({rows, d.one_in(2) ? rows : d.log_between(1, 600)}, d.below(17));
    const drawn_array<TestType, 2> matrix(where, d);
    CAPTURE(where.text());
    gpukit::transpose_in_place(matrix.view());
    REQUIRE((matrix.read() == where.permuted(test::list<2>{1, 0}).pick_from(matrix.memory)));
  });
}
