// Reductions other than sums and extremes: monoids, in_order, fuse, moments and a user's own.
#include "../support/reference.cuh"

#include <gpukit/moments.cuh>

#include <catch2/catch_template_test_macros.hpp>

using gpukit::policy;
using std::int64_t;
using test::all_of;
using test::device_array;
namespace ops = gpukit::ops;

namespace {

struct digits {
  int64_t value;
  int64_t scale;
};

struct join {
  __device__ digits operator()(digits a, digits b) const { return {a.value * b.scale + b.value, a.scale * b.scale}; }
};

struct one_digit {
  __device__ digits operator()(int digit) const { return {digit, 10}; }
};

struct either {
  __device__ std::byte operator()(std::byte a, std::byte b) const {
    return static_cast<std::byte>(static_cast<int>(a) | static_cast<int>(b));
  }
};

/// A state too large for 32 warps to hand on through shared memory.
struct residues {
  static constexpr int modulus = 400;
  struct state {
    int count[modulus];
  };

  __host__ __device__ state identity() const { return {}; }
  __device__ state take(state s, int64_t x) const {
    ++s.count[x % modulus];
    return s;
  }
  __device__ state merge(state a, const state& b) const {
#pragma unroll 1
    for (int i = 0; i < modulus; ++i) a.count[i] += b.count[i];
    return a;
  }
  __host__ __device__ state result(const state& s) const { return s; }
};

/// The documented form.
struct last_negative {
  __host__ __device__ int64_t identity() const { return -1; }
  __device__ int64_t take(int64_t last, float x, int64_t index) const { return x < 0 && index > last ? index : last; }
  __device__ int64_t merge(int64_t a, int64_t b) const { return a > b ? a : b; }
  __host__ __device__ int64_t result(int64_t last) const { return last; }
};

/// `stored` has `cols` rows of `rows` maps.
bool is_fold_of_transposed(test::affine result, const test::affine* stored, int64_t rows, int64_t cols) {
  test::host_array<test::affine> in_order(rows * cols);
  for (int64_t i = 0; i < in_order.size(); ++i) in_order[i] = stored[i % cols * rows + i / cols];
  return test::is_right(test::compose_affines(), result, all_of(in_order));
}

} // namespace

TEST_CASE("a monoid reduces by its operator, from its identity", "[gpu]") {
  test::require_gpu();
  const auto values = test::random_values<unsigned>(300007, 1);
  const auto parity = ops::monoid(0U, cuda::std::bit_xor<>{});
  const unsigned expected = std::accumulate(values.begin(), values.end(), 0U, std::bit_xor<>{});
  CHECK(gpukit::reduce(device_array(values, 1), parity) == expected);
  CHECK(gpukit::reduce<policy<128, 2, 0, gpukit::finish::atomic>>(device_array(values), parity) == expected);
  CHECK(gpukit::reduce(device_array<int>(0), ops::monoid(1, cuda::std::multiplies<>{})) == 1);
  CHECK(gpukit::reduce(test::on_device({0.5F, 0.25F}), ops::monoid(0, gpukit::plus{})) == 0.75F);
}

TEST_CASE("a monoid's identity may be a plain 0, a standard type or large", "[gpu]") {
  test::require_gpu();
  CHECK(gpukit::reduce(test::on_device({1U, 3000000000U}), ops::monoid(0, gpukit::maximum{})) == 3000000000U);
  const auto flags = test::on_device({std::byte{1}, std::byte{4}});
  CHECK(gpukit::reduce(flags, ops::monoid(std::byte{}, either{})) == std::byte{5});
  CHECK(gpukit::reduce<policy<1024>>(gpukit::indices(100'000), residues{}).count[399] == 250);
  STATIC_CHECK(std::is_same_v<gpukit::result_t<ops::sum, const float>, float>);
}

TEMPLATE_TEST_CASE("in_order equals a serial fold", "[gpu]", gpukit::automatic, (policy<1, 1, 1>),
                   (policy<70, 3, 0, gpukit::finish::atomic>)) {
  test::require_gpu();
  const auto op = test::compose_affines();
  int offset = 0;
  for (const int64_t size : test::edge_sizes(sizeof(test::affine))) {
    CAPTURE(size);
    const auto maps = test::random_affines(size, size);
    REQUIRE(test::is_right(op, gpukit::reduce<TestType>(device_array(maps, offset++ % 2), op), all_of(maps)));
  }
}

TEST_CASE("both kernels of in_order over a transposed matrix keep to the limit on blocks", "[gpu]") {
  test::require_gpu();
  constexpr int rows = 20'000;
  constexpr int cols = 32;
  const auto op = test::compose_affines();
  const auto maps = test::random_affines(int64_t{rows} * cols, 1);
  const device_array on_gpu(maps);
  const device_array<test::affine> out(1);
  const auto turned = gpukit::permuted(gpukit::view(on_gpu.data(), cols, rows), {1, 0});
  const test::graph fold(
      [&](cudaStream_t stream) { gpukit::reduce_into<policy<64, 1, 2>>(turned, out.data(), op, stream); });
  std::array<cudaGraphNode_t, 2> nodes{};
  std::size_t count = fold.nodes();
  REQUIRE(count == nodes.size());
  gpukit::check(cudaGraphGetNodes(fold.get(), nodes.data(), &count));
  const gpukit::detail::driver_function<decltype(cuGraphKernelNodeGetParams)> describe("cuGraphKernelNodeGetParams");
  for (cudaGraphNode_t node : nodes) {
    CUDA_KERNEL_NODE_PARAMS launch{};
    gpukit::check(describe(node, &launch));
    CHECK(launch.gridDimX <= 2);
  }
  fold.replay();
  CHECK(is_fold_of_transposed(out.at(0), maps.data(), rows, cols));
}

// There are more tiles than blocks that run at once, so each block carries its state from one tile to the next.
TEST_CASE("in_order keeps the order across a block's tiles", "[gpu]") {
  test::require_gpu();
  constexpr int results = 3;
  constexpr int64_t rows = 17;
  constexpr int64_t cols = 123'457;
  const auto maps = test::random_affines(results * rows * cols, 2);
  const device_array on_gpu(maps);
  const device_array<test::affine> out(results);
  const auto turned = gpukit::permuted(gpukit::view(on_gpu.data(), results, cols, rows), {0, 2, 1});
  gpukit::reduce_axis(turned, {1, 2}, gpukit::view(out.data(), results), test::compose_affines());
  for (int r = 0; r < results; ++r) CHECK(is_fold_of_transposed(out.at(r), &maps[r * rows * cols], rows, cols));
}

TEST_CASE("in_order joins digits", "[gpu]") {
  test::require_gpu();
  CHECK(gpukit::reduce(gpukit::map(test::on_device({1, 2, 3, 4}), one_digit{}), ops::in_order(digits{0, 1}, join{}))
            .value == 1234);
}

TEST_CASE("fuse gives each reduction's own result, a user's included", "[gpu]") {
  test::require_gpu();
  const auto values = test::random_values<float>(200003, 3);
  const auto [total, range, last] =
      gpukit::reduce(device_array(values, 3), ops::fuse(ops::sum{}, ops::minmax{}, last_negative{}));
  CHECK(test::is_right(ops::sum{}, total, all_of(values)));
  CHECK(test::are_extremes(range, all_of(values)));
  int64_t expected = values.size() - 1;
  while (values[expected] >= 0) --expected;
  CHECK(last == expected);
}

TEMPLATE_TEST_CASE("moments keep the variance beside a large mean", "[gpu]", std::uint8_t, float, double) {
  test::require_gpu();
  for (const int64_t size : {1, 2, 1000, 1000003}) {
    auto values = test::random_values<TestType>(size, 4);
    if constexpr (test::is_real<TestType>) {
      for (TestType& x : values) x += sizeof(TestType) == 4 ? 1e5 : 1e12;
    }
    long double offset = 0;
    for (const TestType x : values) offset += static_cast<long double>(x - values[0]) / size;
    long double squares = 0;
    for (const TestType x : values) squares += (x - values[0] - offset) * (x - values[0] - offset);

    const gpukit::moments_result result = gpukit::reduce(device_array(values, 1), ops::moments{});
    CHECK(result.count == size);
    CHECK(std::abs(result.mean - (values[0] + offset)) <= 1e-14 * result.mean);
    CHECK(std::abs(result.variance() - squares / size) <= 1e-12 * squares / size);
    CHECK((size == 1 ? std::isnan(result.variance(1)) : result.variance(1) >= result.variance()));
  }
  const gpukit::moments_result nothing = gpukit::reduce(device_array<TestType>(0), ops::moments{});
  CHECK((nothing.count == 0 && std::isnan(nothing.mean) && std::isnan(nothing.variance())));
}
