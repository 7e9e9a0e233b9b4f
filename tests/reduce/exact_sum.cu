// On the GPU, against the same arithmetic run serially on the host, which mpfr/ checks.
#include "../support/exact.cuh"
#include "../support/reference.cuh"

#include <gpukit/elementwise.cuh>
#include <gpukit/exact_sum.cuh>

#include <catch2/catch_template_test_macros.hpp>

using gpukit::policy;
using gpukit::view;
using std::int64_t;
using test::device_array;
using test::same_bits;
namespace ops = gpukit::ops;

TEMPLATE_TEST_CASE("exact_sum gives the same bits for any order and offset", "[gpu]", __half, __nv_bfloat16, float,
                   double) {
  test::require_gpu();
  std::mt19937_64 random(1);
  for (const int64_t size : {1, 2, 37, 5000, 300001}) {
    for (const int exponents : {3, 1 << 11}) { // the first: subnormals and their neighbours
      auto values = test::cancelling_values<TestType>(size, exponents, random);
      const auto expected = test::serial_exact_sum(values);
      for (const int offset : {0, 1, 3}) {
        CAPTURE(size, exponents, offset);
        std::shuffle(values.begin(), values.end(), random);
        REQUIRE(same_bits(gpukit::exact_sum(device_array(values, offset)), expected));
      }
    }
  }
}

TEMPLATE_TEST_CASE("exact_sum gives the same bits under any policy", "[gpu]", float, double) {
  test::require_gpu();
  std::mt19937_64 random(2);
  const auto values = test::cancelling_values<TestType>(100003, 1 << 11, random);
  const device_array<TestType> input(values);
  CHECK(same_bits(gpukit::exact_sum<policy<3, 1, 1>>(input), test::serial_exact_sum(values)));
  CHECK(
      same_bits(gpukit::exact_sum<policy<1024, 2, 0, gpukit::finish::atomic>>(input), test::serial_exact_sum(values)));
}

TEST_CASE("exact_sum carries before one thread's digits can round", "[gpu]") {
  test::require_gpu();
  // Both are in one digit, which would lose the small one's last bit under this many of the large.
  constexpr float large = 0x1.fffffep0F;
  constexpr float small = 0x1.000002p-15F;
  constexpr int64_t many = 1 << 16;
  test::host_array<float> values(2 * (2 * many + 1));
  for (int64_t i = 0; i < values.size(); ++i) values[i] = i < 2 * many ? large : -large;
  values[2 * many] = values[2 * many + 1] = small;
  const device_array<float> input(values);
  using one_thread = policy<1, 4, 1>;
  CHECK(gpukit::exact_sum<one_thread>(input) == 2 * small);
  CHECK(gpukit::exact_sum<one_thread>(gpukit::pitched(input.data(), 2 * many + 1, 1, 8)) == small);
}

TEST_CASE("exact_sum works mapped, fused and in a graph", "[gpu]") {
  test::require_gpu();
  std::mt19937_64 random(3);
  const auto values = test::cancelling_values<float>(3 * 50001, 1 << 11, random);
  const device_array<float> input(values);
  const auto both = ops::fuse(ops::exact_sum{}, ops::max{});
  const device_array<gpukit::result_t<decltype(both), float>> out(1);
  test::graph([&](cudaStream_t s) {
    gpukit::reduce_into(gpukit::map(input, cuda::std::identity{}), out.data(), both, s);
  }).replay();
  CHECK(same_bits(cuda::std::get<0>(out.at(0)), test::serial_exact_sum(values)));
  CHECK(cuda::std::get<1>(out.at(0)) == *std::max_element(values.begin(), values.end()));
}

TEST_CASE("exact_sum follows the rules for values that are not finite", "[gpu]") {
  test::require_gpu();
  CHECK(gpukit::exact_sum(test::on_device({1.F, -INFINITY, 3.F, 4.F, 5.F})) == -INFINITY);
  CHECK(std::isnan(gpukit::exact_sum(test::on_device<double>({INFINITY, 1, -INFINITY}))));
  CHECK(std::isnan(gpukit::exact_sum(test::on_device({NAN, 1.F}))));
  CHECK(same_bits(gpukit::exact_sum(test::on_device({-0.F, -0.F})), 0.F));
}

TEST_CASE("exact_sum takes more than 2^31 equal terms", "[gpu][heavy]") {
  test::require_gpu_memory(int64_t{20} << 30);
  constexpr int64_t count = (int64_t{1} << 31) + (1 << 20);
  const device_array<double> terms(count);
  gpukit::fill(terms, 1);
  CHECK(gpukit::exact_sum(view(terms.data(), INT32_MAX)) == INT32_MAX);
  // One multiplication also rounds the true sum once.
  gpukit::fill(terms, 0x1.fffffffffffffp0);
  CHECK(gpukit::exact_sum(terms) == 0x1.fffffffffffffp0 * count);
  const auto floats = view(reinterpret_cast<float*>(terms.data()), 2 * count);
  gpukit::fill(floats, 0x1.fffffep0F);
  CHECK(gpukit::exact_sum(floats) == 0x1.fffffep0F * static_cast<float>(2 * count));
}
