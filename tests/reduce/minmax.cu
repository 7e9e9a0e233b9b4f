#include "../support/reference.cuh"
#include "../support/rejects.cuh"

#include <gpukit/elementwise.cuh>
#include <gpukit/minmax.cuh>

#include <catch2/catch_template_test_macros.hpp>

using gpukit::view;
using std::int64_t;
using test::all_of;
using test::data;
using test::device_array;
using test::on_device;
namespace ops = gpukit::ops;

namespace {

constexpr float infinity = std::numeric_limits<float>::infinity();
constexpr float not_a_number = std::numeric_limits<float>::quiet_NaN();

template <class T, class Policy = gpukit::automatic>
void check_extremes(const test::host_array<T>& values, int offset) {
  const device_array<T> input(values, offset);
  REQUIRE(test::are_extremes(gpukit::minmax<Policy>(input), all_of(values)));
  REQUIRE(test::are_extremes(gpukit::argminmax<Policy>(input), all_of(values)));
  if constexpr (test::is_real<T> && std::is_same_v<Policy, gpukit::automatic>) {
    const auto [range, places] = gpukit::reduce(input, ops::skip_nan(ops::fuse(ops::minmax{}, ops::argminmax{})));
    REQUIRE(test::are_extremes(range, all_of(values), true));
    REQUIRE(test::are_extremes(places, all_of(values), true));
  }
}

template <class T, class Policy = gpukit::automatic>
void check_every_size() {
  int offset = 0;
  for (const int64_t size : test::edge_sizes(sizeof(T))) {
    for (const data kind : {data::spread, data::ties, data::with_nan}) {
      CAPTURE(size, kind, offset);
      check_extremes<T, Policy>(test::random_values<T>(size, size, kind), offset++ % 16);
    }
  }
}

struct narrow_to_byte {
  __device__ std::uint8_t operator()(int64_t i) const { return i == (int64_t{1} << 32) + 3 ? 200 : 1 + i % 100; }
};

} // namespace

TEMPLATE_TEST_CASE("extremes equal the host's at every size and offset", "[gpu]", bool, std::int8_t, std::uint8_t,
                   short, std::uint16_t, int, std::uint64_t, __half, __nv_bfloat16, float, double) {
  test::require_gpu();
  check_every_size<TestType>();

  // One odd element in each place of a tile, and then nothing but the type's own limits.
  using limits = std::numeric_limits<std::conditional_t<test::is_real<TestType>, float, TestType>>;
  const auto highest = static_cast<TestType>(limits::has_infinity ? limits::infinity() : limits::max());
  const auto lowest = static_cast<TestType>(limits::has_infinity ? -1 * limits::infinity() : limits::min());
  test::host_array<TestType> values(48);
  for (const auto& [usual, odd] : {std::pair{lowest, highest}, std::pair{highest, lowest}}) {
    for (int place = 16; place <= 32; ++place) {
      if (test::skips_this_case()) continue;
      std::fill(values.begin(), values.end(), usual);
      if (place < 32) values[place] = odd;
      check_extremes(values, 0);
    }
  }
}

TEST_CASE("extremes are right under any policy", "[gpu]") {
  test::require_gpu();
  check_every_size<float, gpukit::policy<35, 3, 5>>();
  check_every_size<float, gpukit::policy<64, 1, 0, gpukit::finish::atomic>>();
  check_every_size<std::int8_t, gpukit::policy<64, 1, 0, gpukit::finish::atomic>>();
}

TEST_CASE("NaN, zeros and infinities follow the rules", "[gpu]") {
  test::require_gpu();
  for (int place = 0; place < 4; ++place) {
    test::host_array<float> values{not_a_number, -1, 0, 1};
    std::swap(values[0], values[place]);
    const device_array<float> input(values);
    CHECK((std::isnan(gpukit::min(input)) && std::isnan(gpukit::max(input))));
    CHECK((gpukit::argmin(input).index == place && gpukit::argmax(input).index == place));
    const auto [low, high] = gpukit::reduce(input, ops::skip_nan(ops::minmax{}));
    CHECK((low == -1 && high == 1));
    CHECK(gpukit::reduce(input, ops::skip_nan(ops::sum{})) == 0);
  }
  check_extremes<float>({not_a_number, not_a_number, not_a_number, not_a_number, not_a_number}, 0);
  check_extremes<float>({-0.F, 0.F}, 0);
  check_extremes<double>({0., -0.}, 0);
  CHECK(gpukit::min(on_device({infinity, infinity})) == infinity);
}

TEST_CASE("extremes reach past 2^31 and 2^32 elements", "[gpu][heavy]") {
  test::require_gpu_memory(int64_t{20} << 30);
  {
    const device_array<std::uint8_t> bytes((int64_t{1} << 32) + 50);
    gpukit::transform(gpukit::indices(bytes.size()), bytes, narrow_to_byte{});
    const auto [low, high] = gpukit::argminmax(bytes);
    CHECK((low.index == 0 && high.value == 200 && high.index == (int64_t{1} << 32) + 3));
  }
  const device_array<std::uint64_t> counting(INT32_MAX);
  gpukit::transform(gpukit::indices(counting.size()), counting, cuda::std::identity{});
  CHECK(gpukit::minmax(counting).max == INT32_MAX - 1);

  const auto ints = view(reinterpret_cast<int*>(counting.data()), 900'000'000);
  gpukit::transform(gpukit::indices(ints.size()), ints, cuda::std::negate<>{});
  const auto [low, high] = gpukit::minmax(ints);
  CHECK((low == -899'999'999 && high == 0));
}

TEST_CASE("an extreme of nothing throws") {
  float* const null = nullptr;
  test::rejects([&] { gpukit::minmax(view(null, 0)); }, {"gpukit::minmax", "no elements", "[0]"});
  test::rejects([&] { gpukit::argmax(view(null, 0, 5)); }, {"gpukit::argmax", "[0, 5]"});
  test::rejects([&] { gpukit::reduce_into(view(null, 0), test::made_up_pointer<float>(256), ops::min{}); },
                {"no elements"});
}
