// Also built with -G, which keeps the misaligned accesses that an optimiser might remove.
#include "../support/reference.cuh"
#include "../support/rejects.cuh"

#include <gpukit/elementwise.cuh>

#include <catch2/catch_template_test_macros.hpp>
#include <cuda/std/complex>
#include <cuda/std/span>

using gpukit::view;
using std::int64_t;
using test::device_array;
using test::host_array;
using test::random_values;

namespace {

template <class T, class Policy = gpukit::automatic>
void check_add(int64_t size, int offset_a, int offset_b, int offset_out) {
  if (test::skips_this_case()) return;
  CAPTURE(size, offset_a, offset_b, offset_out);
  const auto a = random_values<T>(size, 1);
  const auto b = random_values<T>(size, 2);
  host_array<T> expected(size);
  std::transform(a.begin(), a.end(), b.begin(), expected.begin(), test::host_sum<T>);
  const device_array<T> out(size, offset_out);
  gpukit::add<Policy>(device_array<T>(a, offset_a), device_array<T>(b, offset_b), out); // cudaFree waits
  REQUIRE((out.to_host() == expected));
  REQUIRE(out.guards_intact());
}

template <class T, int N>
struct record {
  T field[N];
  record() = delete;
};

struct swap_ends {
  template <class T, int N>
  __host__ __device__ record<T, N> operator()(record<T, N> r) const {
    const T first = r.field[0];
    r.field[0] = r.field[N - 1];
    r.field[N - 1] = first;
    return r;
  }
};

struct mix {
  __host__ __device__ double operator()(std::uint8_t a, short b, float c, int64_t i) const {
    return static_cast<double>(a + b + i) + c;
  }
};

struct with_index {
  __device__ int operator()(int x, int64_t index) const { return x ^ static_cast<int>(index); }
};

} // namespace

TEMPLATE_TEST_CASE("add equals the host's at every size and offset", "[gpu]", bool, std::int8_t, std::uint16_t, int,
                   std::uint64_t, __half, __nv_bfloat16, float, double) {
  test::require_gpu();
  int turn = 0;
  for (const int64_t size : test::edge_sizes(sizeof(TestType))) {
    check_add<TestType>(size, 0, 0, 0);
    check_add<TestType>(size, turn % 16, turn * 7 % 16, turn * 3 % 16);
    ++turn;
  }
  for (int offset = 0; offset < 16; ++offset) check_add<TestType>(333, offset, 15 - offset, 0);
}

TEST_CASE("add gives the same under any policy", "[gpu]") {
  test::require_gpu();
  for (const int64_t size : {5, 4099}) {
    check_add<float, gpukit::policy<1, 1, 1>>(size, 1, 2, 3);
    check_add<float, gpukit::policy<12, 1, 1>>(size, 0, 0, 0);
    check_add<float, gpukit::policy<3, 1, 4>>(size, 0, 1, 0);
    check_add<std::uint8_t, gpukit::policy<1024, 3>>(size, 5, 0, 9);
  }
}

TEST_CASE("add widens, adds complex numbers, and works in place", "[gpu]") {
  test::require_gpu();
  const auto large = test::on_device({INT32_MAX, INT32_MIN});
  const device_array<int64_t> wide(2);
  gpukit::add(large, cuda::std::span<const int>(large.data(), 2), wide);
  CHECK((wide.to_host() == host_array<int64_t>{2LL * INT32_MAX, 2LL * INT32_MIN}));

  using complex = cuda::std::complex<float>;
  const auto z = test::on_device<complex>({{1, 2}, {3, 4}, {5, 6}});
  gpukit::add(z, z, z);
  CHECK((z.to_host() == host_array<complex>{{2, 4}, {6, 8}, {10, 12}}));
}

TEMPLATE_TEST_CASE("transform and fill take structs of any size", "[gpu]", (record<char, 3>), (record<short, 3>),
                   (record<char, 7>), (record<int, 3>), (record<int, 4>), (record<int64_t, 13>)) {
  test::require_gpu();
  constexpr int64_t size = 1237;
  const auto values = random_values<TestType>(size, 3);
  auto expected = values;
  for (TestType& r : expected) r = swap_ends{}(r);
  for (int offset = 0; offset < 16; ++offset) {
    // The output moves by the alignment, not the size, so some offsets allow no wide access at all.
    const device_array<TestType> in(values, offset);
    const device_array<char> memory(size * sizeof(TestType), offset * 3 * alignof(TestType));
    const auto out = view(reinterpret_cast<TestType*>(memory.data()), size);
    gpukit::transform(in, out, swap_ends{});
    REQUIRE(std::memcmp(memory.to_host().data(), reinterpret_cast<char*>(expected.data()), memory.size()) == 0);
    gpukit::fill(out, values[0]);
    const auto filled = memory.to_host();
    REQUIRE(std::equal(filled.begin() + sizeof(TestType), filled.end(), filled.begin()));
    REQUIRE(std::memcmp(filled.data(), reinterpret_cast<const char*>(values.data()), sizeof(TestType)) == 0);
    REQUIRE(memory.guards_intact());
  }
}

TEST_CASE("transform zips inputs of mixed widths", "[gpu]") {
  test::require_gpu();
  constexpr int64_t size = 5003;
  const auto a = random_values<std::uint8_t>(size, 1);
  const auto b = random_values<short>(size, 2);
  const auto c = random_values<float>(size, 3);
  host_array<double> expected(size);
  for (int64_t i = 0; i < size; ++i) expected[i] = mix{}(a[i], b[i], c[i], i);
  for (int offset = 0; offset < 4; ++offset) {
    const device_array<double> out(size, offset / 2);
    gpukit::transform(
        gpukit::zip(device_array(a, offset), device_array(b, offset), device_array(c, offset), gpukit::indices(size)),
        out, mix{});
    REQUIRE((out.to_host() == expected));
  }
}

namespace {
void halve(const device_array<float>& values, float by) {
  gpukit::transform(values, values, [=] __device__(float x) { return x / by; });
}
} // namespace

TEST_CASE("transform takes a __device__ lambda with no stated result", "[gpu]") {
  test::require_gpu();
  const auto values = test::on_device({2.F, 4.F, 6.F});
  halve(values, 2);
  CHECK((values.to_host() == host_array<float>{1, 2, 3}));
}

TEST_CASE("pixels of 3 bytes take any pitch", "[gpu]") {
  test::require_gpu();
  using pixel = record<char, 3>;
  for (const int pitch : {300, 301, 320}) {
    auto image = random_values<char>(7 * pitch, 5);
    const device_array<char> memory(image);
    const auto on_gpu = gpukit::pitched(reinterpret_cast<pixel*>(memory.data()), 7, 100, pitch);
    gpukit::transform(on_gpu, on_gpu, swap_ends{});
    const auto on_host = gpukit::pitched(reinterpret_cast<pixel*>(image.data()), 7, 100, pitch);
    for (int i = 0; i < 700; ++i) on_host(i / 100, i % 100) = swap_ends{}(on_host(i / 100, i % 100));
    REQUIRE((memory.to_host() == image));
  }
}

TEST_CASE("a broadcast works beside contiguous arrays", "[gpu]") {
  test::require_gpu();
  for (const int64_t columns : {1, 3, 64, 101}) {
    auto values = random_values<std::uint8_t>(70 * columns, 6);
    const auto steps = random_values<std::uint8_t>(101, 7);
    const device_array<std::uint8_t> memory(values, 1);
    const device_array<std::uint8_t> vector(steps);
    const auto matrix = view(memory.data(), 70, columns);
    gpukit::add(matrix, gpukit::broadcast(view(vector.data(), 70), matrix, 0), matrix);
    gpukit::add(matrix, gpukit::broadcast(view(vector.data(), columns), matrix, 1), matrix);
    for (int64_t i = 0; i < values.size(); ++i) values[i] += steps[i / columns] + steps[i % columns];
    REQUIRE((memory.to_host() == values));
  }
}

TEST_CASE("elementwise calls are captured as one node", "[gpu]") {
  test::require_gpu();
  const auto x = test::on_device({1.F, 2.F, 3.F});
  const test::graph doubling([&](cudaStream_t stream) { gpukit::add(x, x, x, stream); });
  doubling.replay();
  doubling.replay();
  CHECK(doubling.nodes() == 1);
  CHECK((x.to_host() == host_array<float>{4, 8, 12}));
}

TEST_CASE("every row of a large matrix is added", "[gpu][heavy]") {
  test::require_gpu();
  const device_array<float> memory(int64_t{32768} * 4096);
  const auto matrix = view(memory.data(), 32768, 4096);
  gpukit::fill(matrix, 1.5F);
  gpukit::add(matrix, matrix, matrix);
  const auto result = memory.to_host();
  CHECK(std::count(result.begin(), result.end(), 3.F) == result.size());
}

TEST_CASE("elementwise calls reach past 2^32 elements", "[gpu][heavy]") {
  test::require_gpu_memory(int64_t{20} << 30);
  const device_array<int> x((int64_t{1} << 32) + 5, 1);
  gpukit::fill(x, 3);
  gpukit::transform(gpukit::zip(x, gpukit::indices(x.size())), x, with_index{});
  for (const int64_t i : {int64_t{0}, int64_t{1} << 30, (int64_t{1} << 31) + 9, x.size() - 6, x.size() - 1}) {
    CHECK(x.at(i) == (3 ^ static_cast<int>(i)));
  }
  CHECK(x.guards_intact());
}

TEST_CASE("elementwise calls reject bad arguments") {
  auto* const p = test::made_up_pointer<float>(0x10000);
  auto* const q = test::made_up_pointer<float>(0x20000);
  test::rejects([&] { gpukit::add(view(p, 3), view(p, 4), view(q, 3)); }, {"gpukit::add", "b has shape [4]", "[3]"});
  test::rejects([&] { gpukit::add(view(p, 2, 3), view(p, 2, 3), view(q, 3, 2)); }, {"[2, 3]", "[3, 2]"});
  test::rejects([&] { gpukit::add(view(p, 8), view(q, 8), view(p + 1, 8)); }, {"out", "overlaps a"});
  test::rejects([&] { gpukit::fill(view(static_cast<float*>(nullptr), 3), 0); }, {"gpukit::fill", "out", "null"});
  test::rejects([&] { gpukit::fill(view(test::made_up_pointer<float>(0x10002), 3), 0); }, {"0x10002", "aligned to 4"});
  test::rejects([&] { gpukit::fill(gpukit::strided<2>(p, {2, 4}, {2, 1}), 0); }, {"elements that overlap"});
  test::rejects([&] { gpukit::fill(gpukit::strided<1>(p, {4}, {INT64_MAX / 4}), 0); }, {"overflow"});
  test::rejects([&] { gpukit::add(view(p, 4), view(p, 4), view(reinterpret_cast<double*>(p), 4)); }, {"overlaps"});
  test::rejects([&] { view(p, -1); }, {"gpukit::view", "negative", "[-1]"});
  test::rejects([&] { view(p, int64_t{1} << 40, int64_t{1} << 40); }, {"overflow"});
  test::rejects([&] { gpukit::pitched(p, 2, 4, 12); }, {"pitch_bytes is 12", "16"});
  test::rejects([&] { gpukit::pitched(p, 2, 4, 18); }, {"multiple of 4"});
  test::rejects([&] { gpukit::zip(view(p, 2), view(q, 3)); }, {"gpukit::zip", "input 1"});
  test::rejects([&] { gpukit::indices(-2); }, {"gpukit::indices"});
  test::rejects([&] { gpukit::broadcast(view(p, 3), view(q, 2, 3), 2); }, {"axis 2"});
  test::rejects([&] { gpukit::broadcast(view(p, 3), view(q, 2, 3), 0); }, {"values has shape [3]", "[2]"});
}

TEST_CASE("empty elementwise calls do nothing, even with no GPU") {
  float* const null = nullptr;
  CHECK_NOTHROW(gpukit::add(view(null, 0), view(null, 0), view(null, 0)));
  CHECK_NOTHROW(gpukit::fill(view(null, 0, 5), 1));
}

TEST_CASE("memory that the GPU cannot reach is refused, and the rest is taken", "[gpu]") {
  test::require_gpu();
  std::vector<float> host(8);
  const device_array<float> device(8);
  if (gpukit::detail::device_attribute(cudaDevAttrPageableMemoryAccess) == 0) {
    test::rejects([&] { gpukit::fill(host, 1); }, {"gpukit::fill", "out", "gpukit::streamed"});
    test::rejects([&] { gpukit::add(device, host, device); }, {"gpukit::add", "b is at"});
  }
  float* pinned = nullptr;
  float* managed = nullptr;
  gpukit::check(cudaMallocHost(&pinned, 8 * sizeof(float)));
  gpukit::check(cudaMallocManaged(&managed, 8 * sizeof(float)));
  gpukit::fill(view(pinned, 8), 1);
  gpukit::fill(view(managed, 8), 2);
  gpukit::add(view(pinned, 8), view(managed, 8), device);
  CHECK(device.at(7) == 3);
  gpukit::check(cudaFreeHost(pinned));
  gpukit::check(cudaFree(managed));
}
