#include "../support/values.cuh"

#include <gpukit/block.cuh>

#include <catch2/catch_template_test_macros.hpp>

#include <cfloat>
#include <cmath>
#include <numeric>

using test::affine;
using test::device_array;
using test::host_array;

namespace {

constexpr int rounds = 20;

template <int Threads>
__global__ void compose_blocks(const affine* in, affine* out) {
  const int thread = threadIdx.x + blockDim.x * threadIdx.y;
  for (int i = thread; i < rounds * Threads; i += Threads) out[i] = gpukit::block_reduce<Threads>(in[i], test::then{});
}

__global__ void compose_warps(const affine* in, affine* out) {
  out[threadIdx.x] = gpukit::warp_reduce(in[threadIdx.x], test::then{});
}

/// Each run of `length` replaced by its fold.
host_array<affine> folded_runs(host_array<affine> maps, int length) {
  for (affine* run = maps.begin(); run != maps.end(); run += length) {
    std::fill_n(run, length, std::accumulate(run, run + length, affine{1, 0}, test::then{}));
  }
  return maps;
}

template <class T, class Combine>
__global__ void combine_all(T* target, const T* values, int count) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < count) gpukit::atomic_combine(target, values[i], Combine{});
}

template <class Combine, class T>
T combined(T start, const host_array<T>& values) {
  const host_array<T> both{start, start}; // a byte is swapped together with the one before it
  const device_array<T> target(both);
  const device_array<T> in(values);
  combine_all<T, Combine><<<(values.size() + 63) / 64, 64>>>(target.data() + 1, in.data(), values.size());
  CHECK(target.guards_intact());
  CHECK((target.to_host(0, 1) == host_array<T>{start}));
  return target.at(1);
}

} // namespace

TEMPLATE_TEST_CASE_SIG("block_reduce gives every thread the fold, back to back", "[gpu]", ((int X, int Y), X, Y),
                       (1, 1), (3, 1), (32, 1), (33, 1), (97, 1), (20, 10), (1023, 1), (32, 32)) {
  test::require_gpu();
  const auto maps = test::random_affines(rounds * X * Y, 1);
  const device_array<affine> in(maps);
  const device_array<affine> out(maps.size());
  compose_blocks<X * Y><<<1, dim3(X, Y)>>>(in.data(), out.data());
  CHECK((out.to_host() == folded_runs(maps, X * Y)));
}

TEST_CASE("warp_reduce gives every lane the fold", "[gpu]") {
  test::require_gpu();
  const auto maps = test::random_affines(96, 2);
  const device_array<affine> values(maps);
  compose_warps<<<1, 96>>>(values.data(), values.data());
  CHECK((values.to_host() == folded_runs(maps, 32)));
}

TEMPLATE_TEST_CASE("atomic_combine loses no update", "[gpu]", std::int8_t, std::uint16_t, int, unsigned, std::int64_t,
                   std::uint64_t, __half, float, double) {
  test::require_gpu();
  const auto values = test::random_values<TestType>(1000, 3);
  const auto [low, high] = std::minmax_element(values.begin(), values.end());
  CHECK(test::exactly(combined<gpukit::minimum>(values[0], values)) == test::exactly(*low));
  CHECK(test::exactly(combined<gpukit::maximum>(values[0], values)) == test::exactly(*high));
  const auto few = test::random_values<TestType>(1000, 4, test::data::ties); // whose sum is exact in any order
  CHECK(test::exactly(combined<gpukit::plus>(TestType{}, few)) ==
        test::exactly(static_cast<TestType>(static_cast<int>(std::count(few.begin(), few.end(), TestType(1))))));
}

TEST_CASE("atomic_combine follows the rules for zeros, NaN and subnormals", "[gpu]") {
  test::require_gpu();
  CHECK(std::signbit(combined<gpukit::maximum, float>(-FLT_MAX, {-0.F})));
  CHECK(combined<gpukit::maximum, float>(-FLT_MAX, {-0.F}) == 0);
  CHECK(std::isnan(combined<gpukit::minimum, float>(1, {NAN, 2})));
  CHECK(combined<gpukit::plus, float>(0, {0x1p-149F, 0x1p-149F}) == 0x1p-148F);
}
