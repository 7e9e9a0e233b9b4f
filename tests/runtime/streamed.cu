// Also built with --default-stream per-thread.
#include "../support/exact.cuh"
#include "../support/reference.cuh"
#include "../support/rejects.cuh"
#include "../support/sums.cuh"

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

struct split {
  __device__ auto operator()(int x, int64_t i) const { return cuda::std::tuple(x + i, 0, -x); }
};

/// Has the default stream, which this build may give to each thread, fill pinned memory late.
void check_order_after_default_stream() {
  constexpr int count = 1000;
  int* pinned = nullptr;
  gpukit::check(cudaMallocHost(&pinned, count * sizeof(int)));
  const test::device_array<int> on_gpu(count);
  const auto arrive_late = [&](int value) {
    gpukit::fill(on_gpu, value);
    test::sums::sleep_for<<<1, 1>>>(50'000);
    gpukit::check(cudaMemcpyAsync(pinned, on_gpu.data(), count * sizeof(int), cudaMemcpyDefault));
    return view(pinned, count);
  };
  std::vector<int> out(count);
  for (int round = 1; round <= 2; ++round) { // the first loads the kernels, which can wait by itself
    streamed::transform(arrive_late(round), out, cuda::std::negate<>{});
    CHECK(out.back() == -round);
    streamed::transform(gpukit::broadcast(arrive_late(10 * round), out, 0), out, cuda::std::negate<>{});
    CHECK(out.back() == -10 * round);
    CHECK(streamed::reduce(arrive_late(100 * round), ops::sum{}) == 100 * round * count);
  }
  gpukit::check(cudaFreeHost(pinned));
}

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

TEST_CASE("streamed reductions repeat bit for bit, through thousands of chunks", "[gpu]") {
  test::require_gpu();
  const auto values = test::random_values<float>(size, 1);
  const auto op = ops::fuse(ops::sum{}, ops::argmax{}, ops::exact_sum{});
  for (const streamed::options& budget : budgets) {
    const auto results = streamed::reduce(values, op, budget);
    CHECK(test::is_right(op, results, all_of(values)));
    CHECK(test::same_bits(cuda::std::get<0>(results), cuda::std::get<0>(streamed::reduce(values, op, budget))));
  }
}

TEST_CASE("streamed calls come after the work on the default stream", "[gpu]") {
  test::require_gpu();
  check_order_after_default_stream();
}

TEST_CASE("streamed calls stay in the caller's own context", "[gpu][heavy]") {
  test::require_gpu();
  using gpukit::detail::driver_function;
  const auto destroy_context = driver_function<CUresult(void*)>("cuCtxDestroy");
  const auto primary_state = driver_function<CUresult(int, unsigned*, int*)>("cuDevicePrimaryCtxGetState");
  gpukit::check(cudaDeviceReset());
  void* context = nullptr;
  gpukit::check(
      driver_function<CUresult(void**, void*, int, unsigned, int)>("cuCtxCreate")(&context, nullptr, 0, 0, 0));
  check_order_after_default_stream();
  unsigned flags = 0;
  int primary_is_active = 1;
  gpukit::check(primary_state(0, &flags, &primary_is_active));
  CHECK(primary_is_active == 0);
  gpukit::check(destroy_context(context));
  gpukit::check(cudaSetDevice(0));
}

TEST_CASE("an array may be pinned in several parts", "[gpu]") {
  test::require_gpu();
  constexpr int part = 1 << 20;
  const std::unique_ptr<char, gpukit::detail::destroy_with<std::free>> memory(
      static_cast<char*>(std::aligned_alloc(4096, 2 * part)));
  std::fill_n(memory.get(), 2 * part, 1);
  for (const int first : {0, part})
    gpukit::check(cudaHostRegister(memory.get() + first, part, cudaHostRegisterDefault));
  const auto all = view(memory.get() + 100, 1, 2 * part - 100);
  streamed::transform(all, all, cuda::std::negate<>{});
  const auto across = gpukit::broadcast(view(memory.get() + part - 2, 4), gpukit::indices(5, 4), 1);
  CHECK(streamed::reduce(all, ops::sum_as<int>{}) == char(-1) * (2 * part - 100));
  CHECK(streamed::reduce(across, ops::sum_as<int>{}) == char(-1) * 20);
  for (const int first : {0, part}) gpukit::check(cudaHostUnregister(memory.get() + first));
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

TEST_CASE("streamed::transform writes several outputs", "[gpu]") {
  test::require_gpu();
  std::vector<int> low(size, 7);
  std::vector<int64_t> high(size);
  streamed::transform(gpukit::zip(low, gpukit::indices(size)), gpukit::zip(high, gpukit::discard, low), split{},
                      budgets[1]);
  CHECK((high.back() == size + 6 && low.back() == -7 && low.front() == -7));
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
