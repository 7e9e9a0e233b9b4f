#include "../support/reference.cuh"
#include "../support/rejects.cuh"

#include <gpukit/elementwise.cuh>
#include <gpukit/reduce.cuh>

#include <catch2/catch_template_test_macros.hpp>
#include <cuda/std/complex>

using gpukit::finish;
using gpukit::policy;
using gpukit::result_t;
using gpukit::view;
using std::int64_t;
using test::device_array;
namespace ops = gpukit::ops;

static_assert(std::is_same_v<result_t<ops::sum, bool>, int64_t>);
static_assert(std::is_same_v<result_t<ops::sum, std::int8_t>, int64_t>);
static_assert(std::is_same_v<result_t<ops::sum, unsigned>, std::uint64_t>);
static_assert(std::is_same_v<result_t<ops::sum, __half>, float>);
static_assert(std::is_same_v<result_t<ops::sum_as<double>, float>, double>);

namespace {

template <class T, class Policy = gpukit::automatic>
void check_sums() {
  int offset = 0;
  for (const int64_t size : test::edge_sizes(sizeof(T))) {
    const auto values = test::random_values<T>(size, size);
    for (const int by : {0, ++offset % 16}) {
      CAPTURE(size, by);
      REQUIRE(test::is_right(ops::sum{}, gpukit::sum<Policy>(device_array<T>(values, by)), test::all_of(values)));
    }
  }
}

} // namespace

TEMPLATE_TEST_CASE("sum equals the host's at every size and offset", "[gpu]", bool, std::int8_t, std::uint8_t, short,
                   std::uint16_t, int, unsigned, int64_t, __half, __nv_bfloat16, float, double) {
  test::require_gpu();
  check_sums<TestType>();
}

TEMPLATE_TEST_CASE("sum is right under any policy", "[gpu]", (policy<1, 1, 1>), (policy<3, 2, 4>), (policy<97, 5>),
                   (policy<1024, 4, 0, finish::atomic>), (policy<33, 1, 7, finish::atomic>)) {
  test::require_gpu();
  check_sums<float, TestType>();
  check_sums<short, TestType>();
}

TEST_CASE("sums do not overflow their element type", "[gpu]") {
  test::require_gpu();
  const __half big = 32000;
  CHECK(gpukit::sum(test::on_device<__half>({big, big, big, big, -big, -big, -big, -big})) == 0);
  CHECK(gpukit::sum(test::on_device({1 << 30, 1 << 30, 1 << 30, 1 << 30})) == int64_t{1} << 32);
  CHECK(gpukit::sum(test::on_device<int64_t>({INT64_MAX, 1})) == INT64_MIN);
  test::host_array<std::uint8_t> bytes(256);
  std::iota(bytes.begin(), bytes.end(), 0);
  CHECK(gpukit::sum(device_array(bytes)) == 32640);
  CHECK(gpukit::reduce(test::on_device({0x1p30F, 1.F, -0x1p30F, 1.F}), ops::sum_as<double>{}) == 2);
}

TEST_CASE("sum takes complex numbers and lazy sources", "[gpu]") {
  test::require_gpu();
  using complex = cuda::std::complex<float>;
  CHECK(gpukit::sum(test::on_device<complex>({{1, 2}, {3, 4}, {5, 6}})) == complex{9, 12});
  CHECK(gpukit::sum(gpukit::indices(1000, 1001)) == int64_t{1001000} * 1000999 / 2);

  const auto a = test::random_values<std::int8_t>(100003, 1);
  const auto b = test::random_values<std::int8_t>(100003, 2);
  CHECK(gpukit::sum(gpukit::map(gpukit::zip(device_array(a, 3), device_array(b, 10)), cuda::std::multiplies<>{})) ==
        std::inner_product(a.begin(), a.end(), b.begin(), int64_t{0}));
}

TEST_CASE("a float sum repeats bit for bit, and keeps its bound where a plain one stalls", "[gpu][heavy]") {
  test::require_gpu();
  const device_array<float> values(test::random_values<float>(1 << 20, 4));
  const float first = gpukit::sum(values);
  for (int i = 0; i < 100; ++i) REQUIRE(test::same_bits(gpukit::sum(values), first));

  const device_array<float> tenths(1 << 22);
  gpukit::fill(tenths, 0.1F);
  CHECK(std::abs(gpukit::sum<policy<1, 1, 1>>(tenths) - 0x1p22 * 0.1F) <= 4 * 0.1F);
}

TEST_CASE("sum reaches past 2^32 elements", "[gpu][heavy]") {
  test::require_gpu_memory(int64_t{6} << 30);
  const device_array<std::uint8_t> bytes((int64_t{1} << 32) + 77, 3);
  gpukit::check(cudaMemset(bytes.data(), 255, bytes.size()));
  gpukit::check(cudaMemset(bytes.data(), 0, 1000)); // where an index that wraps would land
  CHECK(gpukit::sum(bytes) == 255 * static_cast<std::uint64_t>(bytes.size() - 1000));
}

TEST_CASE("reduce_into overwrites its output and may widen it", "[gpu]") {
  test::require_gpu();
  const auto values = test::on_device({1.F, 2.F, 3.F});
  const device_array<double> out(1);
  gpukit::reduce_into(values, out.data(), ops::sum{});
  CHECK(out.at(0) == 6);
  gpukit::reduce_into(view(values.data(), 0), out.data(), ops::sum{});
  CHECK(out.at(0) == 0);
  CHECK(out.guards_intact());
  CHECK(gpukit::sum(view(static_cast<float*>(nullptr), 0, 5)) == 0);
}

TEST_CASE("strided pads lists that are shorter than its rank, and rejects the rest") {
  auto* const data = test::made_up_pointer<float>(4096);
  const auto padded = gpukit::strided<3>(data, std::vector{5, 6}, std::vector{1, 5});
  CHECK((padded.extent(1) == 6 && padded.stride(1) == 5 && padded.extent(2) == 1));
  test::rejects([&] { gpukit::strided<1>(data, {5, 6}, {1, 5}); }, {"gpukit::strided", "2 extents", "at most 1"});
  test::rejects([&] { gpukit::strided<2>(data, {5, 6}, {1}); }, {"1 strides"});
  test::rejects([&] { gpukit::sum(gpukit::strided<2>(data, {5, -6}, {1, 5})); }, {"negative extent"});
  test::rejects([&] { gpukit::sum(gpukit::strided<2>(data, {5, 6}, {1, INT64_MIN / 8})); }, {"strides that overflow"});
}

TEST_CASE("reductions reject bad arguments") {
  auto* const p = test::made_up_pointer<float>(0x10000);
  float* const null = nullptr;
  test::rejects([&] { gpukit::sum(view(null, 3)); }, {"gpukit::sum", "input", "null"});
  test::rejects([&] { gpukit::reduce_into(view(p, 3), null, ops::sum{}); }, {"gpukit::reduce_into", "out", "null"});
  test::rejects([&] { gpukit::reduce_into(view(p, 3), p + 2, ops::sum{}); }, {"overlaps input"});
}
