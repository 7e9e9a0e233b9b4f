// ops::mapped, ops::then and ops::logsumexp on whole arrays.
#include "../support/reference.cuh"

#include <gpukit/exact_sum.cuh>
#include <gpukit/streamed.cuh>

namespace ops = gpukit::ops;
using test::device_array;
using test::on_device;

namespace {

struct squared {
  __host__ __device__ float operator()(float x) const { return x * x; }
};

struct root {
  __host__ __device__ float operator()(float x) const { return sqrtf(x); }
};

struct index_of {
  __host__ __device__ std::int64_t operator()(gpukit::arg_result<float> found) const { return found.index; }
};

} // namespace

TEST_CASE("adaptors nest, go inside fuse, and keep indices and workspaces", "[gpu]") {
  test::require_gpu();
  test::host_array<float> values(10000);
  std::fill(values.begin(), values.end(), 0);
  values[5] = 3;
  values[7777] = -4;
  const auto op = ops::fuse(ops::then(ops::mapped(squared{}, ops::exact_sum{}), root{}),
                            ops::mapped(squared{}, ops::then(ops::argmax{}, index_of{})),
                            ops::mapped(squared{}, ops::mapped(root{}, ops::sum{})));
  const cuda::std::tuple<float, std::int64_t, float> expected{5, 7777, 7};
  CHECK((gpukit::reduce(device_array<float>(values), op) == expected));
  CHECK((gpukit::streamed::reduce(values, op) == expected));
}

TEST_CASE("a zip reaches a mapped functor as separate arguments, and skip_nan goes through then", "[gpu]") {
  test::require_gpu();
  const auto x = on_device({1.F, 2.F, 3.F});
  CHECK(gpukit::reduce(gpukit::zip(x, x), ops::mapped(cuda::std::multiplies<>{}, ops::sum{})) == 14);
  const auto root_of_max = ops::skip_nan(ops::then(ops::max{}, root{}));
  CHECK(gpukit::reduce(on_device({NAN, 9.F}), root_of_max) == 3);
  CHECK(std::isnan(gpukit::reduce(on_device({NAN}), root_of_max)));
}

TEST_CASE("skip_nan around mapped drops NaN on both sides of the functor, and gives NaN if nothing is left", "[gpu]") {
  test::require_gpu();
  const auto greatest_root = ops::skip_nan(ops::mapped(root{}, ops::max{}));
  CHECK(gpukit::reduce(on_device({NAN, -1.F, 9.F}), greatest_root) == 3);
  CHECK(std::isnan(gpukit::reduce(on_device({NAN, NAN}), greatest_root)));
}

TEST_CASE("logsumexp does not drift where the maximum rises in every vector", "[gpu]") {
  test::require_gpu();
  test::host_array<float> ramp(1 << 22);
  for (std::int64_t i = 0; i < ramp.size(); ++i) ramp[i] = 0.7F * static_cast<float>(i) / ramp.size();
  const auto found = gpukit::reduce<gpukit::policy<32, 1, 1>>(device_array<float>(ramp), ops::logsumexp{});
  CHECK(test::is_right(ops::logsumexp{}, found, test::all_of(ramp)));
}

TEST_CASE("logsumexp follows its rules for infinities, NaN and nothing", "[gpu]") {
  test::require_gpu();
  const auto value = [](std::initializer_list<double> x) {
    return gpukit::reduce(on_device(x), ops::logsumexp{}).value();
  };
  CHECK(value({}) == -HUGE_VAL);
  CHECK(value({-HUGE_VAL, -HUGE_VAL, -HUGE_VAL}) == -HUGE_VAL);
  CHECK(value({1, HUGE_VAL, -HUGE_VAL, HUGE_VAL}) == HUGE_VAL);
  CHECK(std::isnan(value({HUGE_VAL, NAN, 1})));
  CHECK(value({-DBL_MAX, -HUGE_VAL}) == -DBL_MAX);
  CHECK(std::abs(value({1000, -HUGE_VAL, 1000}) - 1000 - std::log(2.0)) < 1e-12);
  for (const auto kind : {test::data::spread, test::data::huge, test::data::far}) {
    const auto x = test::random_values<double>(100003, 1, kind);
    CHECK(test::is_right(ops::logsumexp{}, gpukit::reduce(device_array<double>(x), ops::logsumexp{}), test::all_of(x)));
  }
}
