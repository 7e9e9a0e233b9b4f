#include "../support/drawn_source.cuh"
#include "../support/reference.cuh"

#include <gpukit/elementwise.cuh>

#include <catch2/catch_template_test_macros.hpp>
#include <cuda_fp8.h>

using std::int64_t;
using test::dice;
using test::drawn_array;

namespace {

struct three_ways {
  __host__ __device__ auto operator()(short x, std::uint8_t byte) const {
    return cuda::std::tuple(x * 3 + byte, byte, static_cast<short>(x - byte), x ^ byte);
  }
};

} // namespace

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

TEMPLATE_TEST_CASE("drawn transforms of lazy sources", "[gpu]", gpukit::automatic, (gpukit::policy<3, 2, 5>),
                   (gpukit::tile_policy<7, 33, 45>)) {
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

TEST_CASE("drawn transforms with several outputs, one of them in place", "[gpu]") {
  test::require_gpu();
  test::for_each_draw(150, [](dice& d) {
    const drawn_array<short> shorts(test::any_shape(d), d, test::use::output);
    const auto another = [&] {
      return d.one_in(2) ? shorts.where : test::layout<>(shorts.where.extents, d, test::use::output);
    };
    const drawn_array<std::uint8_t> bytes(another(), d);
    const drawn_array<double> wide(another(), d);
    const drawn_array<std::uint8_t> narrow(another(), d);
    CAPTURE(shorts.where.text(), bytes.where.text(), wide.where.text(), narrow.where.text());
    const auto call = [&](auto view_of) {
      gpukit::transform(gpukit::zip(view_of(shorts), view_of(bytes)),
                        gpukit::zip(view_of(wide), gpukit::discard, view_of(shorts), view_of(narrow)), three_ways{});
    };
    if (shorts.where.is_contiguous() && bytes.where.is_contiguous() && wide.where.is_contiguous() &&
        narrow.where.is_contiguous()) {
      call([](const auto& array) { return array.contiguous_view(); });
    } else {
      call([](const auto& array) { return array.view(); });
    }
    const auto x = shorts.values();
    const auto y = bytes.values();
    const auto first = wide.read();
    const auto third = shorts.read();
    const auto fourth = narrow.read();
    test::require_each(x.size(), [&](int64_t i) {
      const auto [a, b, c, e] = three_ways{}(x[i], y[i]);
      return first[i] == a && third[i] == c && fourth[i] == static_cast<std::uint8_t>(e);
    });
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

TEMPLATE_TEST_CASE("drawn copies of elements that are aligned to more than any access", "[gpu]", test::blob<32>,
                   test::blob<64>) {
  test::require_gpu();
  test::for_each_draw(50, [](dice& d) {
    const drawn_array<TestType> in(test::any_shape(d), d);
    const drawn_array<TestType> out(in.where.extents, d, test::use::output);
    CAPTURE(in.where.text(), out.where.text());
    gpukit::transform(in.view(), out.view(), cuda::std::identity{});
    const auto values = in.values();
    const auto results = out.read();
    test::require_each(results.size(), [&](int64_t i) { return test::same_bits(results[i], values[i]); });
  });
}
