// Values at the edges of each number type. Also built with --use_fast_math, which must change none of these.
#include <complex.h> // NOLINT(modernize-deprecated-headers): first, because it defines a macro named I

#include "../support/reference.cuh"

#include <gpukit/elementwise.cuh>
#include <gpukit/exact_sum.cuh>

#include <catch2/catch_template_test_macros.hpp>
#include <cuda/std/complex>
#include <cuda_fp8.h>

using std::int64_t;
using test::device_array;
using test::exactly;
using test::host_array;
using test::on_device;
namespace ops = gpukit::ops;

namespace {

using one_thread = gpukit::policy<1, 1, 1>;
constexpr float least = 0x1p-149F;

template <class T>
host_array<T> repeated(std::initializer_list<T> pattern, int64_t size) {
  host_array<T> values(size);
  for (int64_t i = 0; i < size; ++i) values[i] = pattern.begin()[i % pattern.size()];
  return values;
}

template <class Out, class A, class B>
Out added(A a, B b) {
  const device_array<Out> out(1);
  gpukit::add(on_device({a}), on_device({b}), out);
  return out.at(0);
}

template <class To, class From>
To converted(From x) {
  const device_array<To> out(2);
  gpukit::transform(on_device({x}), gpukit::view(out.data(), 1), cuda::std::identity{});
  gpukit::fill(gpukit::view(out.data() + 1, 1), x);
  CHECK(test::same_bits(out.at(0), out.at(1)));
  return out.at(0);
}

/// Like another library's half type.
struct wrapped_float {
  float value;
  __host__ __device__ operator float() const { return value; }
};

struct only_fp8 {
  __device__ __nv_fp8_e4m3 operator()(__nv_fp8_e4m3 a, __nv_fp8_e4m3 b) const { return gpukit::maximum{}(a, b); }
};

} // namespace

TEST_CASE("moments of huge values do not depend on which comes first", "[gpu]") {
  test::require_gpu();
  for (int place = 0; place < 4; ++place) {
    host_array<double> values{0, 0, 0, 0};
    values[place] = 1e308;
    CHECK(std::abs(gpukit::reduce(device_array(values), ops::moments{}).mean / 2.5e307 - 1) < 1e-15);
  }
  const auto apart = gpukit::reduce(on_device({1.5e308, -1.5e308}), ops::moments{});
  CHECK((apart.mean == 0 && apart.variance() == INFINITY));
  const auto most = gpukit::reduce(device_array(repeated({DBL_MAX}, 1000)), ops::moments{});
  CHECK((most.mean == DBL_MAX && most.variance() == 0));

  for (const double outlier : {1e154, 1e9}) {
    auto values = test::random_values<double>(100'000, 1);
    values[0] = outlier;
    CHECK(test::is_right(ops::moments{}, gpukit::reduce<one_thread>(device_array(values), ops::moments{}),
                         all_of(values)));
  }
}

TEST_CASE("moments of long integers keep their low bits", "[gpu]") {
  test::require_gpu();
  host_array<int64_t> times(1000);
  for (int i = 0; i < 1000; ++i) times[i] = 1'700'000'000'000'000'000 + i % 100;
  CHECK(gpukit::reduce(device_array(times), ops::moments{}).variance() == 833.25);
  CHECK(gpukit::reduce(on_device({UINT64_MAX - 900, UINT64_MAX - 902}), ops::moments{}).variance() == 1);
}

TEMPLATE_TEST_CASE("only the last rounding of a sum overflows", "[gpu]", __nv_bfloat16, float, double) {
  test::require_gpu();
  const auto huge = static_cast<TestType>(sizeof(TestType) == 8 ? 0x1.cp1023 : 0x1.cp127);
  for (const int offset : {0, 1}) {
    CHECK(gpukit::sum(device_array(repeated<TestType>({huge, huge, -huge, -huge}, 64), offset)) == 0);
    CHECK(gpukit::sum(device_array(repeated<TestType>({huge, huge, -huge, -huge}, 67), offset)) == exactly(huge));
    CHECK(gpukit::sum(device_array(repeated<TestType>({-huge}, 64), offset)) == -INFINITY);
  }
}

TEST_CASE("complex numbers follow the rules part by part", "[gpu]") {
  test::require_gpu();
  using pair = cuda::std::complex<float>;
  CHECK(gpukit::sum(device_array(repeated<pair>({{1, 3e38F}, {1, 3e38F}, {1, -3e38F}, {1, -3e38F}}, 64))) ==
        pair(64, 0));
  CHECK(gpukit::reduce(on_device<pair>({{1.25, 0}, {NAN, 1}, {1.5, 0}, {1, NAN}}), ops::skip_nan(ops::sum{})) ==
        pair(2.75));
  CHECK(gpukit::reduce(on_device<pair>({{0.5, 1}, {0.25, 2}}), ops::monoid(0, gpukit::plus{})) == pair(0.75, 3));
  CHECK(added<pair>(std::uint64_t{345}, -664) == pair(-319));
  CHECK(added<pair>(pair(1, 2), 0.5) == pair(1.5, 2));
}

TEST_CASE("any byte but 0 is true", "[gpu]") {
  test::require_gpu();
  for (const int times : {1, 1001}) {
    const device_array bytes(repeated<std::uint8_t>({0, 1, 2, 255, 3, 0}, 6 * times));
    const auto mask = gpukit::view(reinterpret_cast<const bool*>(bytes.data()), bytes.size());
    CHECK(gpukit::sum(mask) == 4 * times);
    CHECK((gpukit::argmax(mask).index == 1 && gpukit::max(mask)));
    CHECK(gpukit::reduce(mask, ops::moments{}).mean == 4. / 6);
  }
}

TEST_CASE("add gives the true sum of two integers, converted once", "[gpu]") {
  test::require_gpu();
  CHECK(added<double>(std::uint64_t{345}, -664) == -319);
  CHECK(added<float>(INT32_MAX, INT32_MAX) == 0x1p32F);
  CHECK(added<double>(UINT64_MAX, std::uint64_t{2050}) == 0x1p64 + 4096);
  CHECK(added<float>(int64_t{1} << 62, (int64_t{1} << 38) + 1) == 0x1p62F + 0x1p39F);
  CHECK(exactly(added<__nv_bfloat16>(INT64_MIN, -(int64_t{1} << 55) - 1)) == -0x1p63 - 0x1p56);
  CHECK(added<std::uint64_t>(345U, -664) == std::uint64_t{0} - 319);
  CHECK(added<double>((int64_t{1} << 40) + 1, 0.5F) == 0x1p40 + 1.5);
}

TEST_CASE("conversions round once", "[gpu]") {
  test::require_gpu();
  constexpr int64_t past_a_tie = (int64_t{1} << 62) + (int64_t{1} << 54) + 1;
  CHECK(exactly(converted<__nv_bfloat16>(past_a_tie)) == 0x1p62 + 0x1p55);
  CHECK(exactly(converted<__nv_bfloat16>(-past_a_tie)) == -0x1p62 - 0x1p55);
  CHECK(exactly(converted<__nv_bfloat16>(past_a_tie - 1)) == 0x1p62);
  CHECK(exactly(converted<__nv_bfloat16>((1 << 30) + (1 << 22) + 1)) == 0x1p30 + 0x1p23);
  CHECK(exactly(converted<__nv_fp8_e4m3>(1.0625 + 0x1p-40)) == 1.125);
}

TEST_CASE("an identity never narrows the elements", "[gpu]") {
  test::require_gpu();
  const auto from_zero = ops::monoid(0, gpukit::plus{});
  const auto eighths = on_device({__nv_fp8_e4m3(0.21875F), __nv_fp8_e4m3(0.8125F)});
  CHECK(gpukit::reduce(eighths, from_zero) == 1.03125F);
  CHECK(gpukit::reduce(on_device<wrapped_float>({{0.5}, {0.25}}), from_zero) == 0.75F);
  CHECK(gpukit::reduce(on_device<__nv_bfloat16>({0x1p100F}), ops::monoid(__half(0), gpukit::plus{})) == 0x1p100F);
  CHECK(gpukit::reduce(on_device<std::int8_t>({-5, 3}), ops::monoid(std::uint16_t{9}, gpukit::minimum{})) == -5);
  CHECK(exactly(gpukit::reduce(eighths, ops::monoid(__nv_fp8_e4m3(0), only_fp8{}))) == 0.8125);
}

TEST_CASE("half types combine in float", "[gpu]") {
  test::require_gpu();
  const device_array ones(repeated<__nv_bfloat16>({1.F}, 1 << 12));
  const __nv_bfloat16 total = gpukit::reduce<one_thread>(ones, ops::monoid(__nv_bfloat16(0), gpukit::plus{}));
  CHECK(exactly(total) == 1 << 12);
  const auto add = [] __device__(auto a, auto b) { return a + b; };
  CHECK(exactly(gpukit::reduce<one_thread>(ones, ops::in_order(__nv_bfloat16(0), add))) == 1 << 12);
}

TEMPLATE_TEST_CASE("fp8 types are numbers", "[gpu]", __nv_fp8_e4m3, __nv_fp8_e5m2) {
  test::require_gpu();
  const device_array values(repeated({TestType(0.5F), TestType(NAN), TestType(-2.F), TestType(3.F)}, 400));
  const auto [total, range, moments, exact] =
      gpukit::reduce(values, ops::skip_nan(ops::fuse(ops::sum{}, ops::minmax{}, ops::moments{}, ops::exact_sum{})));
  CHECK((total == 150 && exact == 150 && moments.count == 300 && std::abs(moments.mean - 0.5) < 1e-15));
  CHECK((exactly(range.min) == -2 && exactly(range.max) == 3));
  CHECK(std::isnan(exactly(gpukit::max(values))));
}

TEST_CASE("skip_nan sees through a zip and a wrapper", "[gpu]") {
  test::require_gpu();
  const auto wrapped = on_device<wrapped_float>({{1}, {NAN}, {2}});
  CHECK(gpukit::reduce(wrapped, ops::skip_nan(ops::monoid(0.F, gpukit::plus{}))) == 3);
  CHECK(gpukit::detail::is_nan(cuda::std::tuple(1, NAN)));
}

TEST_CASE("subnormals are numbers like any other", "[gpu]") {
  test::require_gpu();
  for (const int size : {3, 300}) {
    const device_array values(repeated({-1.F, -0.F, least}, size));
    CHECK((gpukit::argmax(values).index == 2 && gpukit::max(values) == least));
    CHECK(gpukit::reduce(values, ops::skip_nan(ops::max{})) == least);

    const device_array tiny(repeated({least}, size));
    const device_array<double> wide(1);
    gpukit::reduce_into(tiny, wide.data(), ops::exact_sum{});
    CHECK((wide.at(0) == size * 0x1p-149 && gpukit::sum(tiny) == size * least));
    CHECK(gpukit::reduce(tiny, ops::moments{}).mean == 0x1p-149);
  }
  CHECK((added<float>(least, least) == 2 * least && converted<float>(0x1p-149) == least));
}
