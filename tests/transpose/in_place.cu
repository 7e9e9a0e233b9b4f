#include "../support/rejects.cuh"
#include "../support/values.cuh"

#include <gpukit/transpose.cuh>

#include <catch2/catch_template_test_macros.hpp>

#include <random>

namespace {

using std::int64_t;
using test::blob;

/// A matrix that fills the card leaves no room for a copy, so its bytes are a function of where they began.
struct pattern {
  int64_t rows;
  int64_t cols;
  int element_bytes;
  bool transposed;

  /// One thread for each of a few elements.
  template <class Visit>
  __device__ void for_each_byte(Visit visit) const {
    for (int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < rows * cols; i += gridDim.x * blockDim.x) {
      const int64_t origin = transposed ? i % rows * cols + i / rows : i;
      for (int b = 0; b < element_bytes; ++b) {
        const std::uint64_t mixed = (origin * element_bytes + b) * 0x9E3779B97F4A7C15;
        visit(i * element_bytes + b, static_cast<unsigned char>((mixed ^ mixed >> 29) * 0xBF58476D1CE4E5B9 >> 56));
      }
    }
  }
};

__global__ void write_pattern(pattern p, unsigned char* bytes) {
  p.for_each_byte([&](int64_t i, unsigned char value) { bytes[i] = value; });
}

__global__ void find_wrong(pattern p, const unsigned char* bytes, int* wrong) {
  p.for_each_byte([&](int64_t i, unsigned char value) {
    if (bytes[i] != value) *wrong = 1;
  });
}

template <class T>
class matrix {
public:
  matrix(int64_t rows, int64_t cols, int offset = 0) : rows_(rows), cols_(cols), elements_(rows * cols, offset) {
    write_pattern<<<2048, 256>>>({rows, cols, sizeof(T), false}, bytes());
    gpukit::check(cudaDeviceSynchronize());
  }

  [[nodiscard]] auto view() const { return gpukit::view(elements_.data(), rows_, cols_); }
  [[nodiscard]] const test::device_array<T>& elements() const { return elements_; }
  [[nodiscard]] bool is_transposed() const { return holds(true); }
  [[nodiscard]] bool is_intact() const { return holds(false); }

private:
  [[nodiscard]] unsigned char* bytes() const { return reinterpret_cast<unsigned char*>(elements_.data()); }

  [[nodiscard]] bool holds(bool transposed) const {
    gpukit::check(cudaDeviceSynchronize());
    find_wrong<<<2048, 256>>>({rows_, cols_, sizeof(T), transposed}, bytes(), wrong_.data());
    return wrong_.at(0) == 0 && elements_.guards_intact();
  }

  int64_t rows_;
  int64_t cols_;
  test::device_array<T> elements_;
  test::device_array<int> wrong_ = test::on_device({0});
};

template <class T, class Policy = gpukit::automatic>
void check_there_and_back(int64_t rows, int64_t cols, int offset = 0) {
  CAPTURE(rows, cols, offset, sizeof(T));
  const matrix<T> m(rows, cols, offset);
  const auto transposed = gpukit::transpose_in_place<Policy>(m.view());
  CHECK(transposed.data_handle() == m.view().data_handle());
  CHECK((transposed.extent(0) == cols && transposed.extent(1) == rows));
  CHECK(m.is_transposed());
  gpukit::transpose_in_place<Policy>(transposed);
  CHECK(m.is_intact());
}

/// Gives the stream's pool a limit, so that scratch runs out without the card being filled.
class limited_pool {
public:
  explicit limited_pool(std::size_t bytes) {
    gpukit::check(cudaDeviceGetMemPool(&previous_, device_));
    cudaMemPoolProps properties{};
    properties.allocType = cudaMemAllocationTypePinned;
    properties.location = {cudaMemLocationTypeDevice, device_};
    properties.maxSize = bytes;
    gpukit::check(cudaMemPoolCreate(&pool_, &properties));
    gpukit::check(cudaDeviceSetMemPool(device_, pool_));
  }
  ~limited_pool() {
    cudaDeviceSetMemPool(device_, previous_);
    cudaMemPoolDestroy(pool_);
  }
  limited_pool(const limited_pool&) = delete;
  limited_pool& operator=(const limited_pool&) = delete;

  [[nodiscard]] std::uint64_t bytes(cudaMemPoolAttr attribute) const {
    std::uint64_t value = 0;
    gpukit::check(cudaMemPoolGetAttribute(pool_, attribute, &value));
    return value;
  }

private:
  int device_ = gpukit::detail::current_ordinal();
  cudaMemPool_t previous_{};
  cudaMemPool_t pool_{};
};

constexpr int64_t MiB = 1 << 20;

} // namespace

TEST_CASE("2 x 3 in place", "[gpu][transpose]") {
  test::require_gpu();
  const auto values = test::on_device({1, 2, 3, 4, 5, 6});
  gpukit::transpose_in_place(gpukit::view(values.data(), 2, 3));
  CHECK((values.to_host() == test::host_array<int>{1, 4, 2, 5, 3, 6}));
}

TEMPLATE_TEST_CASE("small matrices go there and back in place", "[gpu][transpose]", std::uint8_t, std::uint16_t, float,
                   double, (blob<16, 16>), (blob<3, 1>), (blob<12, 4>), (blob<1000, 8>)) {
  test::require_gpu();
  for (const int side : {0, 1, 2, 31, 64, 65, 200, 257}) check_there_and_back<TestType>(side, side, side % 3);
  for (const int rows : {0, 1, 3, 130}) check_there_and_back<TestType>(rows, 67, rows % 2);
}

TEMPLATE_TEST_CASE("in place equals out of place, also in many bands", "[gpu][transpose]", std::uint8_t, std::uint16_t,
                   float, double, (blob<3, 1>)) {
  test::require_gpu();
  std::mt19937 random(sizeof(TestType));
  for (int trial = 0; trial < 20; ++trial) {
    if (test::skips_this_case()) continue;
    const int64_t narrow = 2 + random() % (trial % 4 < 2 ? 20 : 500);
    const int64_t wide = 300'000 / narrow + random() % 100;
    const auto [rows, cols] = trial % 2 == 0 ? std::pair{narrow, wide} : std::pair{wide, narrow};
    CAPTURE(rows, cols);
    const matrix<TestType> m(rows, cols, trial % 3);
    const test::device_array<TestType> expected(rows * cols);
    gpukit::transpose(m.view(), gpukit::view(expected.data(), cols, rows));
    // The public call's budget would take the whole matrix.
    gpukit::detail::run_in_place<gpukit::automatic, alignof(TestType)>(gpukit::detail::describe(m.view()),
                                                                       rows * cols * sizeof(TestType) / 16, nullptr);
    CHECK((m.elements().to_host() == expected.to_host()));
    CHECK(m.is_transposed());
  }
}

TEST_CASE("huge elements and tile policies work in place", "[gpu][transpose]") {
  test::require_gpu();
  check_there_and_back<blob<50'000, 16>>(5, 5);
  check_there_and_back<blob<20'000, 16>>(5, 5);
  check_there_and_back<double, gpukit::tile_policy<5, 9, 33>>(101, 101);
  check_there_and_back<double, gpukit::tile_policy<5, 9, 33>>(101, 55);
  check_there_and_back<double, gpukit::tile_policy<999, 999>>(301, 301);
}

TEST_CASE("large matrices go there and back in place", "[gpu][heavy][transpose]") {
  test::require_gpu_memory(6000 * MiB);
  check_there_and_back<float>(7001, 9973, 1);
  check_there_and_back<double>(6144, 4096);
  check_there_and_back<blob<3, 1>>(3, 20'000'003);
  check_there_and_back<std::uint8_t>(65'539, 65'539);
  check_there_and_back<std::uint8_t>(65'537, 65'539);
  check_there_and_back<std::uint8_t>((int64_t{1} << 31) + 3, 2);
}

TEST_CASE("a matrix that takes 70% of the card is transposed in place", "[gpu][heavy][transpose]") {
  test::require_gpu();
  const auto bytes = static_cast<int64_t>(gpukit::current_device().memory_bytes / 10 * 7);
  if (test::free_gpu_bytes() < bytes + bytes / 8) SKIP("other programs hold too much of this GPU");
  constexpr int64_t cols = 20'011;
  const matrix<double> m(bytes / sizeof(double) / cols, cols);
  gpukit::transpose_in_place(m.view());
  CHECK(m.is_transposed());
}

TEST_CASE("scratch keeps to its budget and is given back", "[gpu][heavy][transpose]") {
  test::require_gpu_memory(4096 * MiB);
  for (const int64_t rows : {5003, 30'011, 70'001}) {
    const matrix<float> m(rows, 9001);
    const limited_pool pool(1024 * MiB);
    gpukit::transpose_in_place(m.view());
    CHECK(m.is_transposed());
    const std::uint64_t allowed = std::max<std::uint64_t>(64 * MiB, m.view().size() * sizeof(float) / 16);
    CHECK(pool.bytes(cudaMemPoolAttrReservedMemHigh) > 0);
    CHECK(pool.bytes(cudaMemPoolAttrReservedMemHigh) <= allowed);
    CHECK(pool.bytes(cudaMemPoolAttrReservedMemCurrent) == 0);
  }
}

TEST_CASE("without scratch the call throws and the matrix is intact", "[gpu][heavy][transpose]") {
  test::require_gpu();
  const matrix<float> m(4000, 4001);
  const limited_pool pool(32 * MiB);
  CHECK_THROWS_AS(gpukit::transpose_in_place(m.view()), gpukit::cuda_error);
  CHECK(m.is_intact());
}

TEST_CASE("an in-place transpose can be captured and replayed", "[gpu][heavy][transpose]") {
  test::require_gpu();
  for (const auto& [rows, cols] : {std::pair{500, 500}, {300, 501}, {5003, 4001}}) {
    const matrix<float> m(rows, cols);
    const test::graph there([&](cudaStream_t stream) { gpukit::transpose_in_place(m.view(), stream); });
    CHECK(m.is_intact());
    for (int replay = 0; replay < 2; ++replay) {
      there.replay();
      CHECK(m.is_transposed());
      gpukit::transpose_in_place(gpukit::view(m.elements().data(), cols, rows));
      CHECK(m.is_intact());
    }
  }
}

TEST_CASE("only a contiguous matrix is transposed in place", "[transpose]") {
  auto* const data = test::made_up_pointer<float>(0x10000);
  test::rejects([&] { gpukit::transpose_in_place(gpukit::pitched(data, 2, 3, 16)); },
                {"gpukit::transpose_in_place", "[16, 4]", "contiguous"});
  test::rejects([] { gpukit::transpose_in_place(gpukit::view(test::made_up_pointer<float>(0), 2, 3)); }, {"null"});
}
