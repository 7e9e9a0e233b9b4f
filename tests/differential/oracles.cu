// gpukit against CUB and Thrust, on their own containers, where the rules agree.
#include "../support/values.cuh"

#include <gpukit/elementwise.cuh>
#include <gpukit/minmax.cuh>

#include <catch2/catch_template_test_macros.hpp>
#include <cub/device/device_segmented_reduce.cuh>
#include <thrust/device_vector.h>
#include <thrust/equal.h>
#include <thrust/extrema.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/discard_iterator.h>
#include <thrust/iterator/transform_iterator.h>

using gpukit::view;
using std::int64_t;
using thrust::device_vector;

namespace {

template <class T>
device_vector<T> random_vector(int64_t size, int seed) {
  const auto values = test::random_values<T>(size, seed);
  return {values.begin(), values.end()};
}

struct scaled {
  int times;
  int over;
  __host__ __device__ int operator()(int i) const { return i * times / over; }
};

auto counting(scaled by) { return thrust::make_transform_iterator(thrust::make_counting_iterator(0), by); }

} // namespace

TEMPLATE_TEST_CASE("add, sum and extremes agree with Thrust", "[gpu][thrust]", std::int8_t, float) {
  test::require_gpu();
  using total = std::conditional_t<test::is_real<TestType>, double, int64_t>;
  for (const int64_t size : test::edge_sizes(sizeof(TestType))) {
    CAPTURE(size);
    const auto a = random_vector<TestType>(size, 1);
    const auto b = random_vector<TestType>(size, 2);
    device_vector<TestType> ours = a;
    device_vector<TestType> theirs = a;
    gpukit::add(a, b, ours);
    thrust::transform(a.begin(), a.end(), b.begin(), theirs.begin(), cuda::std::plus<>{});
    REQUIRE((ours == theirs));

    REQUIRE(std::abs(gpukit::sum(a) - thrust::reduce(a.begin(), a.end(), total{})) <= 0x1p-21 * size);
    const auto [low, high] = gpukit::argminmax(a);
    const auto least = thrust::min_element(a.begin(), a.end());
    const auto greatest = thrust::max_element(a.begin(), a.end());
    REQUIRE((low.index == least - a.begin() && high.index == greatest - a.begin()));
    const auto range = gpukit::minmax(a);
    REQUIRE((range.min == *least && range.max == *greatest));
  }
}

TEST_CASE("row sums agree with CUB's segmented reduce and Thrust's reduce_by_key", "[gpu][thrust]") {
  test::require_gpu();
  for (const int length : {1, 3, 17, 128, 1001, 50000}) {
    CAPTURE(length);
    const int rows = 400000 / length;
    const auto in = random_vector<std::uint64_t>(rows * length, 3);
    device_vector<std::uint64_t> ours(rows);
    gpukit::reduce_axis(view(in.data(), rows, length), 1, ours, gpukit::ops::sum{});

    device_vector<std::uint64_t> theirs(rows);
    const test::device_array<char> scratch(1 << 20);
    std::size_t bytes = scratch.size();
    gpukit::check(cub::DeviceSegmentedReduce::Sum(scratch.data(), bytes, in.data().get(), theirs.data().get(), rows,
                                                  counting({length, 1}), counting({length, 1}) + 1));
    REQUIRE((ours == theirs));
    gpukit::fill(theirs, 0);
    thrust::reduce_by_key(counting({1, length}), counting({1, length}) + in.size(), in.begin(),
                          thrust::make_discard_iterator(), theirs.begin());
    REQUIRE((ours == theirs));
  }
}
