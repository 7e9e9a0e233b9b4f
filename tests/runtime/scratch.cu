// How much scratch graphs take, and giving scratch back.
#include "../support/sums.cuh"

#include <gpukit/streamed.cuh>

#include <atomic>
#include <future>

using gpukit::check;
using gpukit::view;
using gpukit::detail::make_event;
using gpukit::detail::make_stream;
using std::int64_t;
using namespace test::sums;

namespace {

/// The memory that a capture takes, and not that of the graph's instantiation.
template <class Work>
int64_t bytes_to_capture(Work work) {
  int64_t taken = 0;
  const test::graph graph([&](cudaStream_t stream) {
    const gpukit::detail::outside_capture allowed;
    const int64_t before = test::free_gpu_bytes();
    work(stream);
    taken = before - test::free_gpu_bytes();
  });
  graph.replay();
  check(cudaDeviceSynchronize());
  return taken;
}

void wait_for(cudaStream_t waiting, cudaStream_t other) {
  const auto event = make_event();
  check(cudaEventRecord(event.get(), other));
  check(cudaStreamWaitEvent(waiting, event.get()));
}

} // namespace

TEST_CASE("8,000 sums captured in series share their scratch", "[gpu][heavy]") {
  test::require_gpu();
  const auto x = ones();
  const test::device_array<int64_t> sums(8000);
  bytes_to_capture([&](cudaStream_t stream) { sum_into(x, size, sums.data(), stream); }); // memory comes in 2 MiB steps
  const auto calls = [&](cudaStream_t stream) {
    for (int i = 0; i < sums.size(); ++i) {
      if (i % 3 == 0) check(cudaMemsetAsync(sums.data() + i, 0, sizeof(int64_t), stream));
      sum_into(x, size - i, sums.data() + i, stream);
    }
  };
  CHECK(bytes_to_capture(calls) < MiB);
  CHECK(counts_down(sums));
}

TEST_CASE("300 column sums captured in series share their scratch", "[gpu][heavy]") {
  test::require_gpu();
  const test::device_array<float> matrix(16384 * 4096);
  const test::device_array<float> sums(4096);
  gpukit::fill(matrix, 1);
  check(cudaDeviceSynchronize());
  const auto calls = [&](cudaStream_t stream) {
    for (int i = 0; i < 300; ++i) {
      gpukit::reduce_axis(view(matrix.data(), 16384, 4096), 0, sums, gpukit::ops::sum{}, stream);
    }
  };
  CHECK(bytes_to_capture(calls) <= 16 * MiB);
  CHECK(sums.at(4095) == 16384);
}

TEST_CASE("the branches of a graph have scratch of their own, which serves again after they join", "[gpu][heavy]") {
  test::require_gpu();
  const auto x = ones();
  const test::device_array<int64_t> sums(4000);
  std::vector<gpukit::detail::unique_stream> branches(8);
  for (auto& branch : branches) branch = make_stream();
  const auto calls = [&](cudaStream_t trunk) {
    for (int i = 0; i < sums.size();) {
      for (const auto& branch : branches) wait_for(branch.get(), trunk);
      for (int step = 0; step < 16; ++step, ++i) sum_into(x, size - i, sums.data() + i, branches[step % 8].get());
      for (const auto& branch : branches) wait_for(trunk, branch.get());
    }
  };
  CHECK(bytes_to_capture(calls) <= 4 * MiB);
  CHECK(counts_down(sums));
}

TEST_CASE("release_scratch gives back all that is idle", "[gpu][heavy]") {
  test::require_gpu();
  const auto x = ones();
  const test::device_array<int64_t> sums(1024);
  const std::vector<int> on_host(8 * size, 1);
  std::vector<gpukit::detail::unique_stream> streams(80);
  for (auto& stream : streams) stream = make_stream();
  const auto use_every_kind = [&] {
    for (const auto& stream : streams) CHECK(gpukit::sum(x, stream) == size);
    gpukit::reduce_axis(view(x.data(), 1024, 1024), 0, sums, gpukit::ops::sum{});
    test::graph([&](cudaStream_t stream) { sum_into(x, size, sums.data(), stream); }).replay();
    CHECK(gpukit::streamed::reduce(on_host, gpukit::ops::sum{}) == 8 * size);
  };
  use_every_kind();
  const int64_t in_use = test::free_gpu_bytes();
  gpukit::release_scratch();
  CHECK(test::free_gpu_bytes() - in_use >= 14 * MiB); // the first 64 streams had 16 MiB

  void* pinned = gpukit::detail::slot_lease(&gpukit::detail::scratch_pool::current().borrow_pinned(MiB))->memory;
  gpukit::release_scratch();
  CHECK(gpukit::detail::pointer_attributes(reinterpret_cast<std::uintptr_t>(pinned)).type ==
        cudaMemoryTypeUnregistered);
  use_every_kind();
}

TEST_CASE("release_scratch spares queued calls, graphs and open captures", "[gpu]") {
  test::require_gpu();
  const auto x = ones();
  const test::device_array<int64_t> sums(3);
  const auto stream = make_stream();
  const test::graph graph([&](cudaStream_t capturing) {
    sum_into(x, size, sums.data(), capturing);
    sleep_for<<<1, 1, 0, stream.get()>>>(50'000);
    sum_into(x, size - 1, sums.data() + 1, stream.get());
    gpukit::release_scratch();
    const gpukit::detail::outside_capture allowed;
    CHECK(cudaStreamQuery(stream.get()) == cudaSuccess);
    sum_into(x, size - 2, sums.data() + 2, capturing);
  });
  gpukit::release_scratch();
  graph.replay();
  CHECK(counts_down(sums));
}

TEST_CASE("release_scratch is safe beside other threads' calls", "[gpu][heavy]") {
  test::require_gpu();
  const auto x = ones();
  std::atomic<bool> is_done = false;
  std::vector<std::future<bool>> results;
  for (int t = 0; t < 8; ++t) {
    results.push_back(std::async(std::launch::async, [&, t] {
      const auto stream = make_stream();
      bool right = true;
      while (right && !is_done) right = gpukit::sum(view(x.data(), size - t), stream) == size - t;
      return right;
    }));
  }
  for (int i = 0; i < 100; ++i) CHECK_NOTHROW(gpukit::release_scratch());
  is_done = true;
  for (auto& result : results) CHECK(result.get());
}
