// Streams, threads, graphs and scratch. Each test case runs in a process of its own under ctest.
#include "../support/rejects.cuh"
#include "../support/sums.cuh"

#include <future>

using gpukit::check;
using gpukit::view;
using gpukit::detail::make_stream;
using std::int64_t;
using test::device_array;
using namespace test::sums;

namespace {

template <class ChooseStream>
void sum_from_threads(ChooseStream choose) {
  constexpr int threads = 32;
  constexpr int calls = 20;
  const auto x = ones();
  const device_array<int64_t> sums(threads * calls);
  std::vector<std::future<bool>> results;
  for (int t = 0; t < threads; ++t) {
    results.push_back(std::async(std::launch::async, [&, t] {
      const auto own = make_stream();
      cudaStream_t stream = choose(own.get());
      bool right = true;
      for (int i = t * calls; i < (t + 1) * calls; ++i) {
        sum_into(x, size - i, sums.data() + i, stream);
        right = right && gpukit::sum(view(x.data(), size - i), stream) == size - i;
      }
      return right;
    }));
  }
  for (auto& result : results) CHECK(result.get());
  CHECK(counts_down(sums));
}

} // namespace

TEST_CASE("32 threads sum on their own streams, on one, and on their per-thread streams", "[gpu][heavy]") {
  test::require_gpu();
  const auto shared = make_stream();
  for (int round = 0; round < 2; ++round) { // by the second, streams have to borrow their scratch
    sum_from_threads([&](cudaStream_t) { return round == 0 ? shared.get() : nullptr; });
    sum_from_threads([](cudaStream_t own) { return own; });
    sum_from_threads([](cudaStream_t) { return cudaStreamPerThread; });
  }
  const auto late = make_stream();
  sum_from_threads([&](cudaStream_t) { return late.get(); });
}

TEST_CASE("10,000 streams, some destroyed while busy, take bounded memory", "[gpu][heavy]") {
  test::require_gpu();
  const auto x = ones();
  const device_array<int64_t> sums(10'000);
  sleep_for<<<1, 1>>>(0);
  gpukit::sum(x);
  const int64_t before = test::free_gpu_bytes();
  for (int i = 0; i < sums.size(); ++i) {
    const auto stream = make_stream();
    if (i % 100 == 0 || i == 5001) sleep_for<<<1, 1, 0, stream.get()>>>(i == 5001 ? 100'000 : 2000);
    sum_into(x, size - i, sums.data() + i, stream.get());
  }
  CHECK(counts_down(sums));
  CHECK(before - test::free_gpu_bytes() <= 64 * MiB);
}

TEST_CASE("after a graph, sums follow memsets on short-lived streams and on a long-lived one", "[gpu][heavy]") {
  test::require_gpu();
  const auto x = ones();
  const device_array<int64_t> sums(10'000);
  test::graph([&](cudaStream_t stream) { sum_into(x, size, sums.data(), stream); }).replay();
  check(cudaDeviceSynchronize());
  for (int i = 0; i < sums.size(); ++i) {
    const auto stream = make_stream();
    if (i % 100 == 0) sleep_for<<<1, 1, 0, stream.get()>>>(2000);
    for (int call = 0; call < (i % 50 == 0 ? 20 : 2); ++call) {
      check(cudaMemsetAsync(sums.data() + i, 0, sizeof(int64_t), stream.get()));
      sum_into(x, size - i, sums.data() + i, stream.get());
    }
  }
  CHECK(counts_down(sums));

  const auto lasting = make_stream();
  for (cudaStream_t stream : {lasting.get(), cudaStreamLegacy}) {
    const auto count = [](int i) { return i % 2 == 0 ? 4096 : size; };
    for (int i = 0; i < 2000; ++i) {
      check(cudaMemsetAsync(x.data(), i % 100, count(i) * sizeof(int), stream));
      sum_into(x, count(i), sums.data() + i, stream);
    }
    const auto seen = sums.to_host();
    for (int i = 0; i < 2000; ++i) REQUIRE(seen[i] == int64_t{0x01010101} * (i % 100) * count(i));
  }
}

TEST_CASE("a stream takes under 1 MiB, and a warm call neither allocates nor waits", "[gpu][heavy]") {
  test::require_gpu();
  const auto x = ones();
  gpukit::sum(x);
  std::vector<gpukit::detail::unique_stream> streams(32);
  for (auto& stream : streams) {
    stream = make_stream();
    sleep_for<<<1, 1, 0, stream.get()>>>(0);
  }
  const int64_t cold = test::free_gpu_bytes();
  for (const auto& stream : streams) gpukit::sum(x, stream);
  const int64_t warm = test::free_gpu_bytes();
  CHECK(cold - warm < 32 * MiB);

  sleep_for<<<1, 1, 0, streams[0].get()>>>(500'000);
  for (int i = 0; i < 100; ++i) REQUIRE(gpukit::sum(x, streams[1]) == size);
  CHECK(cudaStreamQuery(streams[0].get()) == cudaErrorNotReady);
  CHECK(test::free_gpu_bytes() == warm);
}

TEST_CASE("the very first call may be captured, as one kernel", "[gpu][heavy]") {
  test::require_gpu();
  check(cudaDeviceReset());
  test::host_array<int> values(size);
  for (int i = 0; i < 3; ++i) values[i * 1000] = i + 1;
  const device_array<int> x(values);
  const device_array<int64_t> out(1);
  const test::graph sum([&](cudaStream_t stream) { sum_into(x, size, out.data(), stream); });
  CHECK(sum.nodes() == 1);
  for (int i = 0; i < 3; ++i) {
    sum.replay();
    CHECK(out.at(0) == 6);
  }
}

TEST_CASE("graphs from one stream replay side by side", "[gpu][heavy]") {
  test::require_gpu();
  const auto x = ones();
  const device_array<int64_t> sums(16);
  const auto capturing = make_stream();
  std::vector<std::pair<std::shared_ptr<CUgraphExec_st>, gpukit::detail::unique_stream>> graphs;
  for (int i = 0; i < sums.size(); ++i) {
    cudaGraph_t graph{};
    cudaGraphExec_t ready{};
    check(cudaStreamBeginCapture(capturing.get(), cudaStreamCaptureModeGlobal));
    sum_into(x, size - i, sums.data() + i, capturing.get());
    check(cudaStreamEndCapture(capturing.get(), &graph));
    check(cudaGraphInstantiate(&ready, graph));
    check(cudaGraphDestroy(graph)); // the executable graph must keep the scratch
    graphs.emplace_back(std::shared_ptr<CUgraphExec_st>(ready, cudaGraphExecDestroy), make_stream());
  }
  for (int round = 0; round < 20; ++round) {
    for (const auto& [graph, stream] : graphs) {
      sleep_for<<<1, 1, 0, stream.get()>>>(100); // lets the replays queue up and start together
      for (int i = 0; i < 5; ++i) check(cudaGraphLaunch(graph.get(), stream.get()));
    }
    REQUIRE(counts_down(sums));
  }
}

TEST_CASE("destroyed graphs give their scratch back", "[gpu][heavy]") {
  test::require_gpu();
  const auto x = ones();
  const device_array<int64_t> out(1);
  int64_t before = 0;
  for (int i = 0; i < 2000; ++i) {
    test::graph([&](cudaStream_t stream) { sum_into(x, size, out.data(), stream); }).replay();
    if (i == 0) before = test::free_gpu_bytes();
  }
  CHECK(out.at(0) == size);
  CHECK(before - test::free_gpu_bytes() <= 16 * MiB);
}

TEST_CASE("a capture survives a refused waiting call, and other threads' first calls", "[gpu]") {
  test::require_gpu();
  const auto x = ones();
  const device_array<int64_t> out(1);
  const test::graph sum([&](cudaStream_t stream) {
    test::rejects([&] { gpukit::sum(x, stream); }, {"gpukit::sum", "captured", "reduce_into"});
    test::rejects([&] { std::ignore = gpukit::timer(stream).elapsed_ms(); }, {"gpukit::timer", "captured"});
    const auto other = make_stream();
    CHECK(std::async(std::launch::async, [&] { return gpukit::timer(other).elapsed_ms(); }).get() >= 0);
    CHECK(std::async(std::launch::async, [&] { return gpukit::sum(x, make_stream()); }).get() == size);
    int* made_here = nullptr;
    check(cudaMallocAsync(&made_here, size * sizeof(int), stream));
    gpukit::add(x, x, view(made_here, size), stream);
    gpukit::reduce_into(view(made_here, size), out.data(), gpukit::ops::sum{}, stream);
    check(cudaFreeAsync(made_here, stream));
  });
  sum.replay();
  CHECK(out.at(0) == 2 * size);
}

TEST_CASE("a static destructor can call", "[gpu][heavy]") {
  test::require_gpu();
  struct sums_at_exit {
    device_array<int> x = ones();
    ~sums_at_exit() {
      // Fills what the thread's destructors have freed.
      const std::vector<std::vector<int>> litter(1000, std::vector<int>(3, -1));
      try {
        if (gpukit::sum(x) == size) return;
      } catch (const std::exception& error) {
        std::fputs(error.what(), stderr);
      }
      std::_Exit(1);
    }
  };
  CHECK(gpukit::sum(ones()) == size); // the CUDA runtime must start first, so that it ends later
  static const sums_at_exit last;
}

TEST_CASE("a caller's pending error survives a successful call", "[gpu][heavy]") {
  test::require_gpu();
  const auto x = ones();
  sleep_for<<<1, 2000>>>(0);
  const cudaError_t pending = cudaPeekAtLastError();
  REQUIRE(pending != cudaSuccess);
  for (int i = 0; i < 100; ++i) REQUIRE(gpukit::sum(x, make_stream()) == size);
  CHECK(cudaGetLastError() == pending);
}

TEST_CASE("the runtime helpers describe the GPU and time its work", "[gpu]") {
  test::require_gpu();
  const gpukit::device_info card = gpukit::current_device();
  CHECK((!card.name.empty() && card.sm_count > 0 && card.cc_major >= 7 && card.peak_bytes_per_s > 1e10));
  const gpukit::timer timer(0); // NOLINT(modernize-use-nullptr): 0 must be taken
  sleep_for<<<1, 1>>>(20'000);
  CHECK(timer.elapsed_ms() > 2);
}

TEST_CASE("check names the caller's file and line") {
  const int line = __LINE__ + 2;
  try {
    check(cudaErrorInvalidValue);
    FAIL("no exception");
  } catch (const gpukit::cuda_error& error) {
    CHECK(error.code() == cudaErrorInvalidValue);
    CHECK(std::string(error.what()).find("streams.cu:" + std::to_string(line)) != std::string::npos);
  }
}
