// Softmax and layer norm as users write them, against long double on the host.
#include "../support/drawn_array.cuh"
#include "../support/reference.cuh"

#include <gpukit/fused.cuh>

#include <catch2/catch_template_test_macros.hpp>

namespace ops = gpukit::ops;
using gpukit::view;
using std::int64_t;
using test::device_array;
using test::host_array;

namespace {

struct softmax_term {
  __device__ float operator()(float x, gpukit::logsumexp_result<float> r) const { return expf(x - r.max) / r.sum; }
};

struct first_of_three {
  __host__ __device__ float operator()(float x, float, float) const { return x; }
};

struct to_standard {
  __host__ __device__ double2 operator()(gpukit::moments_result m) const {
    return {m.mean, 1 / sqrt(m.variance() + 1e-5)};
  }
};

struct normalised {
  __device__ float operator()(float x, float gain, float bias, double2 s) const {
    return (x - s.x) * s.y * gain + bias;
  }
};

/// From a tile's rows to a warp's, a block's and a cluster's; then past what a cluster holds, and on to two passes.
std::vector<int64_t> row_lengths() {
  if (test::is_sanitized()) return {3, 100, 129, 4099, 20001};
  return {1,    2,    3,    8,    17,    64,    100,    127,    128,     129,
          1000, 1024, 4096, 4099, 20001, 32768, 131072, 200003, 1 << 18, 300001};
}

/// Row 0 is half masked, row 1 is all masked, row 2 has a NaN, and row 3 is far from 0.
host_array<float> scores(int64_t rows, int64_t length) {
  auto x = test::random_values<float>(rows * length, length);
  for (float& each : x) each *= 20;
  for (int64_t i = 0; i < length; ++i) {
    if (i < length / 2) x[i] = -INFINITY;
    x[length + i] = -INFINITY;
    x[3 * length + i] += 1e6;
  }
  x[2 * length + length / 3] = NAN;
  return x;
}

template <class Policy>
void softmax_in_place(float* x, int64_t rows, int64_t length, int64_t pitch) {
  const auto matrix = gpukit::strided<2>(x, {rows, length}, {pitch, 1});
  gpukit::reduce_then_transform<Policy>(matrix, -1, gpukit::discard, ops::logsumexp{}, matrix, softmax_term{});
}

/// A limit on the grid rules out clusters, as an older card does.
using without_clusters = gpukit::policy<256, 2, 100>;

} // namespace

TEMPLATE_TEST_CASE("softmax in place is right for masked rows, NaN and large means", "[gpu]", gpukit::automatic,
                   without_clusters) {
  test::require_gpu();
  for (const int64_t length : row_lengths()) {
    CAPTURE(length);
    const int64_t rows = 5 + 40000 / length;
    const auto x = scores(rows, length);
    const device_array<float> matrix(x, length % 3);
    softmax_in_place<TestType>(matrix.data(), rows, length, length);
    const auto y = matrix.to_host();
    for (int64_t row = 0; row < rows; ++row) {
      CAPTURE(row);
      const test::elements<float> in{&x[row * length], length};
      const long double max = in[test::first_extreme(in, 1, false, false)];
      long double sum = 0;
      for (int64_t i = 0; i < length; ++i) sum += std::exp(in[i] - max);
      test::require_each(length, [&](int64_t i) {
        const long double expected = std::exp(in[i] - max) / sum;
        return test::is_near(y[row * length + i], expected, 1e-5L * expected);
      });
    }
    CHECK(matrix.guards_intact());
  }
}

TEMPLATE_TEST_CASE("a row's bits do not depend on how many rows there are", "[gpu]", gpukit::automatic,
                   without_clusters) {
  test::require_gpu();
  for (const int64_t length : row_lengths()) {
    if (length > 1 << 18) continue;
    CAPTURE(length);
    const int64_t pitch = length + length % 5 % 2;
    const int64_t rows = 40 + (test::is_sanitized() ? 0 : 2'000'000 / pitch);
    const auto x = test::random_values<float>(rows * pitch, length);
    const device_array<float> together(x);
    const device_array<float> apart(x);
    softmax_in_place<TestType>(together.data(), rows, length, pitch);
    for (int64_t first = 0, count = 1; first < rows; first += count, count *= 3)
      softmax_in_place<TestType>(apart.data() + first * pitch, std::min(count, rows - first), length, pitch);
    CHECK((together.to_host() == apart.to_host()));
  }
}

TEST_CASE("layer norm with a gain and a bias is right for a large mean, and keeps its statistics", "[gpu]") {
  test::require_gpu();
  for (const int64_t length : row_lengths()) {
    CAPTURE(length);
    const int64_t rows = 3 + 40000 / length;
    const auto x = test::random_values<float>(rows * length, length, test::data::far);
    const auto gain = test::random_values<__half>(length, 1);
    const auto bias = test::random_values<float>(length, 2);
    const device_array<float> input(x, length % 3);
    const device_array<__half> gains(gain);
    const device_array<float> biases(bias, 1);
    const device_array<__nv_bfloat16> out(x.size());
    const device_array<double2> standards(rows);
    const auto matrix = view(input.data(), rows, length);
    const test::graph norm([&](cudaStream_t stream) {
      gpukit::reduce_then_transform(
          gpukit::zip(matrix, gpukit::broadcast(gains, matrix), gpukit::broadcast(biases, matrix)), 1, standards,
          ops::then(ops::mapped(first_of_three{}, ops::moments{}), to_standard{}), view(out.data(), rows, length),
          normalised{}, stream);
    });
    CHECK(norm.nodes() == (length <= 1 << 18 ? 1 : 2));
    norm.replay();
    const auto y = out.to_host();
    const auto kept = standards.to_host();
    for (int64_t row = 0; row < rows; ++row) {
      CAPTURE(row);
      const float* in = &x[row * length];
      const long double mean = std::accumulate(in, in + length, 0.0L) / length;
      long double squares = 0;
      for (int64_t i = 0; i < length; ++i) squares += (in[i] - mean) * (in[i] - mean);
      const long double per_deviation = 1 / std::sqrt(squares / length + 1e-5L);
      REQUIRE(test::is_near(kept[row].x, mean, 1e-12L * mean));
      test::require_each(length, [&](int64_t i) {
        const long double expected = (in[i] - mean) * per_deviation * test::exactly(gain[i]) + bias[i];
        return std::abs(test::exactly(y[row * length + i]) - expected) <= 0x1p-8L * std::abs(expected) + 1e-6L;
      });
    }
    CHECK(out.guards_intact());
  }
}
