#include "../support/reference.cuh"
#include "../support/rejects.cuh"

#include <gpukit/elementwise.cuh>
#include <gpukit/fused.cuh>

#include <array>

namespace ops = gpukit::ops;
using gpukit::view;
using std::int64_t;
using test::device_array;
using test::host_array;

namespace {

/// It would not compile for any result but a sum's own, an int64_t of bytes.
struct share_of_total {
  template <class Total>
  __device__ std::int8_t operator()(std::int8_t x, Total total) const {
    static_assert(std::is_same_v<Total, int64_t>);
    return static_cast<std::int8_t>(total - x);
  }
};

/// Sums the middle axis into results that are wider than the sum's own.
void subtract_from_totals(std::int8_t* x, __int128_t* totals, int64_t slabs, int64_t rows, int64_t columns) {
  const auto cube = view(x, slabs, rows, columns);
  gpukit::reduce_then_transform(cube, 1, view(totals, slabs, columns), ops::sum{}, cube, share_of_total{});
}

struct doubled {
  __host__ __device__ float operator()(float x) const { return 2 * x; }
};

void double_and_find_max(cuda::std::span<float> x, cuda::std::span<__half> out, float* max) {
  gpukit::transform_then_reduce(x, out, doubled{}, max, ops::max{});
}

} // namespace

TEST_CASE("results may be wider than the reduction's, on every route", "[gpu]") {
  test::require_gpu();
  using triple = std::array<int64_t, 3>;
  for (const auto& [slabs, rows, columns] : {triple{3, 1000, 1}, triple{3, 10, 50}, triple{2, 5000, 300}}) {
    const device_array<std::int8_t> x(slabs * rows * columns);
    const device_array<__int128_t> totals(slabs * columns);
    gpukit::fill(x, 3);
    subtract_from_totals(x.data(), totals.data(), slabs, rows, columns);
    const auto y = x.to_host();
    const auto sums = totals.to_host();
    CHECK(std::count(y.begin(), y.end(), static_cast<std::int8_t>(3 * rows - 3)) == y.size());
    CHECK(std::count(sums.begin(), sums.end(), 3 * rows) == sums.size());
  }
}

TEST_CASE("results of no elements are still written", "[gpu]") {
  test::require_gpu();
  const device_array<__int128_t> totals(6);
  subtract_from_totals(nullptr, totals.data(), 2, 0, 3);
  const auto sums = totals.to_host();
  CHECK(std::count(sums.begin(), sums.end(), 0) == 6);
}

TEST_CASE("two passes over many results take at most 64 MiB of scratch", "[gpu][heavy]") {
  test::require_gpu_memory(int64_t{12} << 30);
  constexpr int64_t rows = 1001;
  constexpr int64_t columns = 9'000'001;
  const device_array<std::int8_t> x(rows * columns);
  const device_array<__int128_t> totals(columns);
  gpukit::transform(gpukit::indices(x.size()), x, [] __device__(int64_t i) { return i % columns % 101; });
  subtract_from_totals(x.data(), totals.data(), 1, 0, 1); // loads the kernels
  gpukit::release_scratch();
  const int64_t before = test::free_gpu_bytes();
  subtract_from_totals(x.data(), totals.data(), 1, rows, columns);
  const auto sums = totals.to_host();
  const auto last_row = x.to_host(x.size() - columns, columns);
  CHECK(before - test::free_gpu_bytes() <= 64 << 20);
  int64_t right = 0;
  for (int64_t c = 0; c < columns; ++c)
    right += sums[c] == c % 101 * rows && last_row[c] == static_cast<std::int8_t>(c % 101 * (rows - 1)) ? 1 : 0;
  CHECK(right == columns);
}

TEST_CASE("a reduction after a transform sees the values as they were stored", "[gpu]") {
  test::require_gpu();
  for (const int64_t size : test::edge_sizes(sizeof(float))) {
    CAPTURE(size);
    const auto values = test::random_values<float>(size, size);
    const device_array<float> x(values, size % 3);
    const device_array<__half> out(size, size % 5);
    const device_array<float> max(1);
    double_and_find_max({x.data(), x.data() + size}, {out.data(), out.data() + size}, max.data());
    host_array<__half> expected(size);
    for (int64_t i = 0; i < size; ++i) expected[i] = __float2half(2 * values[i]);
    CHECK((out.to_host() == expected && out.guards_intact()));
    CHECK(max.at(0) == __half2float(__float2half(2 * *std::max_element(values.begin(), values.end()))));
  }
}

TEST_CASE("two steps in one pass reject bad arguments") {
  auto* const x = test::made_up_pointer<std::int8_t>(0x10000);
  auto* const totals = test::made_up_pointer<__int128_t>(0x20000);
  const auto cube = view(x, 2, 3, 4);
  const auto call = [](auto input, int axis, auto results, auto out) {
    return [=] { gpukit::reduce_then_transform(input, axis, results, ops::sum{}, out, share_of_total{}); };
  };
  test::rejects(call(cube, 3, view(totals, 2, 4), cube), {"gpukit::reduce_then_transform", "axis 3", "[2, 3, 4]"});
  test::rejects(call(cube, 1, view(totals, 4, 2), cube), {"results has shape [4, 2]", "[2, 4]"});
  test::rejects(call(cube, 1, view(totals, 2, 4), view(x + 100, 2, 4, 3)), {"out has shape [2, 4, 3]"});
  test::rejects(call(cube, 1, view(totals, 2, 4), view(x + 1, 2, 3, 4)), {"out", "overlaps input"});
  test::rejects(call(cube, 1, view(test::made_up_pointer<__int128_t>(0x10000), 2, 4), cube), {"results", "overlaps"});
  CHECK_NOTHROW(subtract_from_totals(nullptr, nullptr, 0, 3, 4));

  auto* const floats = test::made_up_pointer<float>(0x10000);
  auto* const halves = test::made_up_pointer<__half>(0x20000);
  const auto with = [=](std::size_t inputs, std::size_t outputs, float* max) {
    return [=] { double_and_find_max({floats, inputs}, {halves, outputs}, max); };
  };
  test::rejects(with(4, 5, floats + 9), {"gpukit::transform_then_reduce", "out has shape [5]"});
  test::rejects(with(4, 4, floats + 3), {"result", "overlaps input"});
  test::rejects(with(0, 0, floats), {"no elements"});
}
