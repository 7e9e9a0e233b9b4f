#include "../support/drawn_source.cuh"
#include "../support/reference.cuh"

#include <gpukit/elementwise.cuh>

#include <catch2/catch_template_test_macros.hpp>
#include <cuda_fp8.h>

using std::int64_t;
using test::dice;
using test::drawn_array;

TEMPLATE_TEST_CASE("drawn additions", "[gpu]", bool, std::uint8_t, __nv_fp8_e4m3, __half, float, double) {
  test::require_gpu();
  test::for_each_draw(150, [](dice& d) {
    const drawn_array<TestType> a(test::any_shape(d), d);
    const drawn_array<TestType> b(d.one_in(3) ? a.where : test::layout<>(a.where.extents, d, test::use::input), d);
    const drawn_array<TestType> out(a.where.extents, d, test::use::output);
    const auto& second = d.one_in(3) ? out : b;
    CAPTURE(a.where.text(), second.where.text(), out.where.text());
    gpukit::add(a.view(), second.view(), out.view());
    const auto left = a.values();
    const auto right = second.values();
    const auto sums = out.read();
    test::require_each(sums.size(),
                       [&](int64_t i) { return test::same_value(sums[i], test::host_sum(left[i], right[i])); });
  });
}

TEMPLATE_TEST_CASE("drawn transforms of lazy sources", "[gpu]", gpukit::automatic, (gpukit::policy<3, 2, 5>)) {
  test::require_gpu();
  test::for_each_draw(150, [](dice& d) {
    const drawn_array<int> out(test::any_shape(d), d, test::use::output);
    const test::drawn_source input(out.where.extents, d);
    CAPTURE(input.text(), out.where.text());
    gpukit::transform<TestType>(input.source(), out.view(), cuda::std::negate<>{});
    const auto values = input.values();
    const auto results = out.read();
    test::require_each(results.size(), [&](int64_t i) { return results[i] == -values[i]; });
  });
}

TEMPLATE_TEST_CASE("drawn fills", "[gpu]", short, (test::blob<3, 1>)) {
  test::require_gpu();
  test::for_each_draw(100, [](dice& d) {
    const drawn_array<TestType> out(test::any_shape(d), d, test::use::output);
    const TestType value = d.values<TestType>(1)[0];
    CAPTURE(out.where.text());
    gpukit::fill(out.view(), value);
    const auto results = out.read();
    test::require_each(results.size(), [&](int64_t i) { return test::same_bits(results[i], value); });
  });
}
