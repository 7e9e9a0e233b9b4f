#include "../support/rejects.cuh"
#include "../support/values.cuh"

#include <gpukit/transpose.cuh>

#include <catch2/catch_template_test_macros.hpp>
#include <cuda_fp16.h>
#include <thrust/equal.h>
#include <thrust/execution_policy.h>
#include <thrust/gather.h>
#include <thrust/iterator/counting_iterator.h>
#include <thrust/iterator/transform_iterator.h>
#include <thrust/tabulate.h>

#include <cmath>
#include <numeric>
#include <random>

namespace {

using std::int64_t;
using test::blob;

using rgb = blob<3, 1>;
using vector3 = blob<12, 4>;
using loose_pair = blob<16, 8>;
using record = blob<1000, 8>;
using page = blob<50000, 16>;

template <int Rank>
using list = cuda::std::array<int64_t, Rank>;

template <class T>
test::host_array<T> random_values(int64_t size, std::mt19937& random) {
  test::host_array<T> values(size);
  std::generate_n(reinterpret_cast<unsigned char*>(values.data()), size * sizeof(T), std::minstd_rand(random()));
  return values;
}

/// Where the elements of an array lie in a buffer.
template <int Rank>
struct layout {
  list<Rank> extents;
  list<Rank> strides{};
  int64_t span = 1;

  /// Row-major, with `gap` elements added to the stride of one axis.
  explicit layout(const list<Rank>& shape, int gap_axis = 0, int gap = 0) : extents(shape) {
    for (int d = Rank - 1; d >= 0; --d) {
      strides[d] = span + (d == gap_axis ? gap : 0);
      span = strides[d] * extents[d];
    }
  }

  template <class T>
  auto view(T* data) const {
    return gpukit::strided<Rank>(data, extents, strides);
  }
};

template <int Rank>
list<Rank> permuted(const list<Rank>& values, const list<Rank>& order) {
  list<Rank> result;
  for (int d = 0; d < Rank; ++d) result[d] = values[order[d]];
  return result;
}

/// Compares the whole output buffer with a loop on the host, so that a write to a gap shows too.
template <class T, int Rank, class Call>
void check_against_host(const layout<Rank>& from, const layout<Rank>& to, const list<Rank>& order, std::mt19937& random,
                        Call call) {
  if (test::skips_this_case()) return;
  const auto some_offset = [&] { return static_cast<int>(random() % 2 == 0 ? 0 : random() % 33); };
  const auto source = random_values<T>(from.span, random);
  auto expected = random_values<T>(to.span, random);
  const test::device_array<T> in(source, some_offset());
  const test::device_array<T> out(expected, some_offset());
  call(from.view(in.data()), to.view(out.data()));

  const int64_t size = std::accumulate(to.extents.begin(), to.extents.end(), int64_t{1}, std::multiplies<>());
  for (int64_t i = 0; i < size; ++i) {
    int64_t read = 0;
    int64_t written = 0;
    for (int64_t rest = i, d = Rank - 1; d >= 0; rest /= to.extents[d--]) {
      read += rest % to.extents[d] * from.strides[order[d]];
      written += rest % to.extents[d] * to.strides[d];
    }
    expected[written] = source[read];
  }
  CAPTURE(from.extents, from.strides, to.strides, order, sizeof(T), static_cast<void*>(in.data()),
          static_cast<void*>(out.data()));
  CHECK((out.to_host() == expected));
  CHECK(out.guards_intact());
}

template <class T, class Policy = gpukit::automatic>
void check_transpose(int64_t rows, int64_t cols, std::mt19937& random) {
  const auto some_gap = [&] { return static_cast<int>(random() % 2 == 0 ? 0 : random() % 20); };
  check_against_host<T, 2>(layout<2>({rows, cols}, 0, some_gap()), layout<2>({cols, rows}, 0, some_gap()), {1, 0},
                           random, [](auto in, auto out) { gpukit::transpose<Policy>(in, out); });
}

struct batched_source {
  int64_t rows;
  int64_t cols;

  __host__ __device__ int64_t operator()(int64_t i) const {
    const int64_t within = i % (rows * cols);
    return i - within + within % rows * cols + within / rows;
  }
};

template <class Bits>
struct scramble {
  __host__ __device__ Bits operator()(int64_t i) const { return static_cast<Bits>(i * 0x9E3779B97F4A7C15 >> 32); }
};

/// Bits is an integer of T's size.
template <class T, class Bits = T>
void check_against_thrust(int64_t batches, int64_t rows, int64_t cols) {
  const int64_t size = batches * rows * cols;
  const test::device_array<Bits> in(size);
  const test::device_array<Bits> out(size);
  const test::device_array<Bits> expected(size);
  thrust::tabulate(thrust::device, in.data(), in.data() + size, scramble<Bits>{});
  const auto sources =
      thrust::make_transform_iterator(thrust::counting_iterator<int64_t>(0), batched_source{rows, cols});
  // In pieces, because some releases of Thrust wrap past 4 GiB.
  constexpr int64_t piece = 1 << 28;
  gpukit::transpose(gpukit::view(reinterpret_cast<const T*>(in.data()), batches, rows, cols),
                    gpukit::view(reinterpret_cast<T*>(out.data()), batches, cols, rows));
  CAPTURE(batches, rows, cols);
  for (int64_t first = 0; first < size; first += piece) {
    const int64_t last = std::min(first + piece, size);
    thrust::gather(thrust::device, sources + first, sources + last, in.data(), expected.data() + first);
    REQUIRE(thrust::equal(thrust::device, out.data() + first, out.data() + last, expected.data() + first));
  }
  CHECK(out.guards_intact());
}

} // namespace

TEMPLATE_TEST_CASE("transpose is exact around the edges of tiles", "[gpu][transpose]", std::uint8_t, std::uint16_t,
                   float, double, blob<16>, rgb, vector3, loose_pair) {
  test::require_gpu();
  std::mt19937 random(sizeof(TestType));
  for (const int64_t rows : {1, 2, 3, 31, 64, 65, 255, 513}) {
    for (const int64_t cols : {1, 2, 5, 32, 63, 129, 256}) check_transpose<TestType>(rows, cols, random);
  }
  for (const int64_t k : {2, 3, 17, 128}) {
    check_transpose<TestType>(k, 100'003 / k, random);
    check_transpose<TestType>(100'003 / k, k, random);
  }
}

TEST_CASE("transpose takes elements of any size", "[gpu][transpose]") {
  test::require_gpu();
  std::mt19937 random(1);
  check_transpose<record>(37, 21, random);
  check_transpose<page>(3, 5, random);
  check_transpose<page, gpukit::tile_policy<16, 16>>(3, 5, random);
}

TEMPLATE_TEST_CASE("permute takes eight axes", "[gpu][transpose]", std::uint8_t, vector3) {
  test::require_gpu();
  std::mt19937 random(sizeof(TestType));
  const list<8> shape{2, 5, 3, 4, 2, 7, 3, 6};
  list<8> order{0, 1, 2, 3, 4, 5, 6, 7};
  for (int trial = 0; trial < 20; ++trial) {
    std::shuffle(order.begin(), order.end(), random);
    check_against_host<TestType, 8>(layout<8>(shape), layout<8>(permuted<8>(shape, order)), order, random,
                                    [&](auto in, auto out) { gpukit::permute(in, out, order); });
  }
}

TEMPLATE_TEST_CASE("a tile policy does not change the result", "[gpu][transpose]", (gpukit::tile_policy<1, 1, 1>),
                   (gpukit::tile_policy<7, 33, 45>), (gpukit::tile_policy<16, 16, 256>),
                   (gpukit::tile_policy<100'000, 3000, 1024>)) {
  test::require_gpu();
  std::mt19937 random(2);
  for (const int64_t rows : {1, 3, 100, 257}) {
    for (const int64_t cols : {2, 64, 301}) {
      check_transpose<double, TestType>(rows, cols, random);
      check_transpose<loose_pair, TestType>(rows, cols, random);
    }
  }
}

TEST_CASE("a pitch need not be a whole number of elements", "[gpu][transpose]") {
  test::require_gpu();
  constexpr int rows = 301;
  constexpr int cols = 203;
  constexpr int pitch = 3 * cols + 1;
  std::mt19937 random(3);
  const auto bytes = random_values<unsigned char>(rows * pitch, random);
  const test::device_array<unsigned char> in(bytes);
  const test::device_array<rgb> out(rows * cols);
  gpukit::transpose(gpukit::pitched(reinterpret_cast<rgb*>(in.data()), rows, cols, pitch),
                    gpukit::view(out.data(), cols, rows));
  test::host_array<rgb> expected(rows * cols);
  for (int i = 0; i < rows * cols; ++i) std::memcpy(&expected[i], &bytes[i % rows * pitch + i / rows * 3], 3);
  CHECK((out.to_host() == expected));
}

TEST_CASE("transposes take column-major, repeated and neighbouring views", "[gpu][transpose]") {
  test::require_gpu();
  using shape = cuda::std::dextents<int, 2>;
  const auto in = test::on_device({1.F, 2.F, 3.F, 4.F, 5.F, 6.F});
  const test::device_array<float> out(6);

  gpukit::transpose(cuda::std::mdspan<float, shape, cuda::std::layout_left>(in.data(), 2, 3),
                    gpukit::view(out.data(), 3, 2));
  CHECK((out.to_host() == in.to_host()));

  layout<2> repeated({2, 3});
  repeated.strides[0] = 0;
  gpukit::transpose(repeated.view(in.data()), gpukit::view(out.data(), 3, 2));
  CHECK((out.to_host() == test::host_array<float>{1, 1, 2, 2, 3, 3}));

  const auto halves = test::on_device({1.F, 2.F, 0.F, 0.F, 3.F, 4.F, 0.F, 0.F});
  gpukit::transpose(gpukit::pitched(halves.data(), 2, 2, 16), gpukit::pitched(halves.data() + 2, 2, 2, 16));
  CHECK((halves.to_host() == test::host_array<float>{1, 2, 1, 3, 3, 4, 2, 4}));
}

TEST_CASE("a permutation is one graph node, and an empty one is none", "[gpu][transpose]") {
  test::require_gpu();
  const auto in = test::on_device({1.F, 2.F, 3.F, 4.F, 5.F, 6.F});
  const test::device_array<float> out(6);
  const test::graph graph([&](cudaStream_t stream) {
    gpukit::transpose(gpukit::view(in.data(), 0, 5), gpukit::view(out.data(), 5, 0), stream);
    gpukit::permute(gpukit::view(in.data(), 2, 1, 3), gpukit::view(out.data(), 3, 2, 1), {2, 0, 1}, stream);
  });
  CHECK(graph.nodes() == 1);
  graph.replay();
  CHECK((out.to_host() == test::host_array<float>{1, 4, 2, 5, 3, 6}));
}

TEST_CASE("transpose equals a Thrust gather past 65,535 tiles and batches", "[gpu][heavy][transpose]") {
  test::require_gpu_memory(int64_t{4} << 30);
  check_against_thrust<__half, std::uint16_t>(1, 2'097'153, 3);
  check_against_thrust<__half, std::uint16_t>(524'281, 3, 5);
  check_against_thrust<std::uint32_t>(70'001, 33, 65);
  check_against_thrust<std::uint32_t>(1, 4099, 4097);
  check_against_thrust<std::uint8_t>(1, 8191, 8209);
  check_against_thrust<std::uint8_t>(1, 1'000'001, 131);
}

TEST_CASE("transpose equals a Thrust gather past 2^32 elements and bytes", "[gpu][heavy][transpose]") {
  test::require_gpu_memory(int64_t{15} << 30);
  check_against_thrust<float, std::uint32_t>(1, 32768, 32769);
  check_against_thrust<std::uint8_t>(1, 65'537, 65'539);
  check_against_thrust<std::uint8_t>(1, (int64_t{1} << 31) + 3, 2);
  check_against_thrust<std::uint8_t>(1, 2, (int64_t{1} << 31) + 3);
  check_against_thrust<std::uint8_t>((int64_t{1} << 30) + 1, 2, 2);
}

TEST_CASE("transposes say what they expected", "[transpose]") {
  auto* const a = test::made_up_pointer<float>(0x10000);
  auto* const b = test::made_up_pointer<float>(0x20000);
  const auto cube = gpukit::view(a, 2, 3, 4);
  const auto permute = [&](const std::vector<int>& axes) {
    return [=] { gpukit::permute(cube, gpukit::view(b, 4, 2, 3), axes); };
  };
  test::rejects(permute({0, 0, 1}), {"gpukit::permute", "axes is [0, 0, 1]", "0 to 2"});
  test::rejects(permute({0, 1, 3}), {"[0, 1, 3]"});
  test::rejects(permute({-4, 0, 1}), {"[-4, 0, 1]"});
  test::rejects(permute({1, 0}), {"[1, 0]", "3 axes"});
  test::rejects(permute({2, 0, 1, 3}), {"[2, 0, 1, 3]", "3 axes"});
  test::rejects(permute({2, 1, 0}), {"out has shape [4, 2, 3]", "[4, 3, 2] is expected"});

  const auto transpose = [](auto in, auto out) { return [=] { gpukit::transpose(in, out); }; };
  const auto matrix = gpukit::view(a, 2, 3);
  test::rejects(transpose(matrix, gpukit::view(b, 2, 3)), {"gpukit::transpose", "[3, 2] is expected"});
  test::rejects(transpose(cube, gpukit::view(b, 4, 3, 2)), {"[2, 4, 3] is expected"});
  test::rejects(transpose(matrix, gpukit::view(a, 3, 2)), {"overlaps"});
  test::rejects(transpose(matrix, gpukit::view(a + 5, 3, 2)), {"overlaps"});
  test::rejects(transpose(matrix, gpukit::view(test::made_up_pointer<float>(0), 3, 2)), {"out is a null pointer"});
  test::rejects(transpose(matrix, gpukit::view(test::made_up_pointer<float>(0x20002), 3, 2)), {"not aligned"});
}

TEST_CASE("transpose rejects memory that the GPU cannot reach", "[gpu][transpose]") {
  test::require_gpu();
  if (gpukit::detail::device_attribute(cudaDevAttrPageableMemoryAccess) != 0) SKIP("this GPU reaches all memory");
  std::vector<float> host(6);
  const test::device_array<float> out(6);
  test::rejects([&] { gpukit::transpose(gpukit::view(host.data(), 2, 3), gpukit::view(out.data(), 3, 2)); },
                {"in is at", "cannot reach"});
}
