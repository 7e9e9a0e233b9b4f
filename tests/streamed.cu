#include "support/exact.cuh"
#include "support/reference.cuh"
#include "support/rejects.cuh"

#include <gpukit/streamed.cuh>

#include <sys/mman.h>

using gpukit::view;
using std::int64_t;
using test::all_of;
using test::host_array;
namespace ops = gpukit::ops;
namespace streamed = gpukit::streamed;

namespace {

const int64_t size = test::is_sanitized() ? 200'017 : 3'000'017;

/// The default, and one so small that there are thousands of chunks.
const streamed::options budgets[] = {{}, {300'000, {}}};

struct add_three {
  __host__ __device__ float operator()(float a, std::uint8_t b, int64_t i) const {
    return a + static_cast<float>(b + i % 7);
  }
};

struct mapping {
  mapping(int64_t length, int file)
      : bytes(length),
        data(mmap(nullptr, length, PROT_READ, MAP_PRIVATE | MAP_NORESERVE | (file < 0 ? MAP_ANONYMOUS : 0), file, 0)) {
    REQUIRE(data != MAP_FAILED);
  }
  ~mapping() { munmap(data, bytes); }
  mapping(const mapping&) = delete;
  mapping& operator=(const mapping&) = delete;

  int64_t bytes;
  void* data;
};

} // namespace

TEST_CASE("streamed reductions equal the host's, with global indices and in order", "[gpu]") {
  test::require_gpu();
  std::mt19937_64 random(1);
  const auto values = test::cancelling_values<float>(size, 200, random);
  const auto maps = test::random_affines(size, 2);
  for (const streamed::options& budget : budgets) {
    const auto [total, top, exact] =
        streamed::reduce(values, ops::fuse(ops::sum{}, ops::argmax{}, ops::exact_sum{}), budget);
    CHECK(test::is_right(ops::sum{}, total, all_of(values)));
    CHECK(test::is_right(ops::argmax{}, top, all_of(values)));
    CHECK(test::same_bits(exact, test::serial_exact_sum(values)));
    CHECK(
        test::is_right(test::compose_affines(), streamed::reduce(maps, test::compose_affines(), budget), all_of(maps)));
    CHECK(test::same_bits(streamed::reduce(values, ops::sum{}, budget), streamed::reduce(values, ops::sum{}, budget)));
  }
}

TEST_CASE("streamed::transform mixes pinned, pageable and lazy inputs, and works in place", "[gpu]") {
  test::require_gpu();
  auto b = test::random_values<std::uint8_t>(size, 4);
  gpukit::check(cudaHostRegister(b.data(), size, cudaHostRegisterDefault));
  for (const streamed::options& budget : budgets) {
    auto a = test::random_values<float>(size, 3);
    host_array<float> expected(size);
    for (int64_t i = 0; i < size; ++i) expected[i] = add_three{}(a[i], b[i], i);
    streamed::transform(gpukit::zip(a, b, gpukit::indices(size)), a, add_three{}, budget);
    CHECK((a == expected));
  }

  const host_array<std::uint8_t> steps{1, 2, 3};
  const auto pixels = view(b.data(), size / 3, 3);
  auto expected = b;
  for (int64_t i = 0; i < size / 3 * 3; ++i) expected[i] += steps[i % 3];
  streamed::transform(gpukit::zip(pixels, gpukit::broadcast(steps, pixels, 1)), pixels, gpukit::plus{}, budgets[1]);
  CHECK((b == expected));
  gpukit::check(cudaHostUnregister(b.data()));
}

TEST_CASE("streamed::reduce reads a mapped file", "[gpu]") {
  test::require_gpu();
  const auto values = test::random_values<float>(size, 5);
  const std::shared_ptr<std::FILE> file(std::tmpfile(), [](std::FILE* f) { std::fclose(f); });
  REQUIRE(std::fwrite(values.data(), sizeof(float), size, file.get()) == static_cast<std::size_t>(size));
  std::fflush(file.get());
  const mapping mapped(size * sizeof(float), fileno(file.get()));
  CHECK(test::is_right(ops::sum{}, streamed::reduce(view(static_cast<const float*>(mapped.data), size), ops::sum{}),
                       all_of(values)));
}

TEST_CASE("progress rises to the total, and a throwing callback leaves nothing behind", "[gpu][heavy]") {
  test::require_gpu();
  const std::vector<float> ones(size, 1);
  std::vector<int64_t> seen;
  const auto record = [&](int64_t done, int64_t total) { seen.push_back(total == size ? done : -1); };
  CHECK(streamed::reduce(ones, ops::sum{}, {300'000, record}) == size);
  CHECK((seen.size() > 1 && std::is_sorted(seen.begin(), seen.end()) && seen.back() == size));

  CHECK(streamed::reduce(ones, ops::sum{}) == size);
  const int64_t before = test::free_gpu_bytes();
  streamed::options stopping;
  stopping.progress = [](int64_t, int64_t) { throw std::logic_error("stop"); };
  for (int i = 0; i < 10; ++i) CHECK_THROWS_AS(streamed::reduce(ones, ops::sum{}, stopping), std::logic_error);
  CHECK(test::free_gpu_bytes() == before);
  CHECK(streamed::reduce(ones, ops::sum{}) == size);
}

TEST_CASE("an input larger than the GPU streams through within the budget", "[gpu][heavy]") {
  test::require_gpu();
  // Untouched pages all read as one page of zeros, so this takes little of the host's memory.
  const mapping zeros(gpukit::current_device().memory_bytes / 4096 * 4096 + (int64_t{1} << 30), -1);
  madvise(zeros.data, zeros.bytes, MADV_HUGEPAGE);
  char* const last_page = static_cast<char*>(zeros.data) + zeros.bytes - 4096;
  REQUIRE(mprotect(last_page, 4096, PROT_READ | PROT_WRITE) == 0);
  last_page[4000] = 9;

  const int64_t before = test::free_gpu_bytes();
  int64_t least_free = before;
  int calls = 0;
  streamed::options watching;
  watching.progress = [&](int64_t, int64_t) {
    least_free = calls++ % 256 == 0 ? std::min(least_free, test::free_gpu_bytes()) : least_free;
  };
  const auto top =
      streamed::reduce(view(static_cast<const std::uint8_t*>(zeros.data), zeros.bytes), ops::argmax{}, watching);
  CHECK((top.value == 9 && top.index == zeros.bytes - 96));
  CHECK(before - least_free < int64_t{1} << 30);
}

TEST_CASE("streamed calls refuse device memory, gaps and a budget too small", "[gpu]") {
  test::require_gpu();
  const test::device_array<float> device(8);
  std::vector<float> host(8, 1);
  test::rejects([&] { streamed::reduce(device, ops::sum{}); }, {"gpukit::streamed::reduce", "input", "device memory"});
  test::rejects([&] { streamed::transform(host, device, cuda::std::negate<>{}); }, {"out", "device memory"});
  test::rejects([&] { streamed::reduce(gpukit::pitched(host.data(), 2, 3, 16), ops::sum{}); }, {"not contiguous"});
  test::rejects([&] { streamed::transform(host, host, cuda::std::negate<>{}, {10, {}}); }, {"device_bytes is 10"});
  CHECK(host[7] == 1);
}

TEST_CASE("a streamed call leaves an open capture valid", "[gpu]") {
  test::require_gpu();
  const std::vector<int> ones(1 << 20, 1);
  const auto sum = [&] { return gpukit::streamed::reduce(ones, gpukit::ops::sum{}); };
  CHECK(test::graph([&](cudaStream_t) { CHECK(sum() == 1 << 20); }).nodes() == 0);

  // The call waits for the default stream, and that would wait for this one.
  const auto blocking = gpukit::detail::make_stream(cudaStreamDefault);
  gpukit::check(cudaStreamBeginCapture(blocking.get(), cudaStreamCaptureModeGlobal));
  test::rejects(sum, {"captured"});
  cudaGraph_t graph{};
  gpukit::check(cudaStreamEndCapture(blocking.get(), &graph));
  gpukit::check(cudaGraphDestroy(graph));
}

TEST_CASE("streamed calls on nothing need no GPU") {
  std::vector<float> nothing;
  CHECK(streamed::reduce(nothing, ops::sum{}) == 0);
  CHECK_NOTHROW(streamed::transform(nothing, nothing, cuda::std::negate<>{}));
}
