// The fold across ranks, with threads on one GPU as the ranks. nccl/ runs it on a real communicator.
#include "support/exact.cuh"
#include "support/reference.cuh"

#include <gpukit/detail/reduce/ranks.cuh>

#include <condition_variable>
#include <future>
#include <optional>

using gpukit::check;
using gpukit::view;
using std::int64_t;
using test::all_of;
namespace ops = gpukit::ops;

namespace {

/// Gathers through host memory.
class meeting {
public:
  explicit meeting(int ranks) : ranks_(ranks) {}

  std::vector<char> exchange(int rank, const std::vector<char>& mine) {
    std::unique_lock lock(mutex_);
    collecting_.resize(ranks_ * mine.size());
    std::copy(mine.begin(), mine.end(), collecting_.begin() + rank * mine.size());
    const int round = arrivals_++ / ranks_;
    if (arrivals_ % ranks_ == 0) complete_ = collecting_;
    everyone_.notify_all();
    everyone_.wait(lock, [&] { return arrivals_ / ranks_ > round; });
    return complete_;
  }

private:
  int ranks_;
  int arrivals_ = 0;
  std::vector<char> collecting_;
  std::vector<char> complete_;
  std::mutex mutex_;
  std::condition_variable everyone_;
};

struct thread_ranks {
  meeting& place;
  int mine;
  int all;

  [[nodiscard]] int rank() const { return mine; }
  [[nodiscard]] int count() const { return all; }

  void gather(char* buffer, std::size_t bytes_each, cudaStream_t stream) const {
    std::vector<char> part(bytes_each);
    check(cudaMemcpyAsync(part.data(), buffer + mine * bytes_each, bytes_each, cudaMemcpyDefault, stream));
    check(cudaStreamSynchronize(stream));
    const std::vector<char> whole = place.exchange(mine, part);
    check(cudaMemcpyAsync(buffer, whole.data(), whole.size(), cudaMemcpyDefault, stream));
    check(cudaStreamSynchronize(stream));
  }
};

/// Each rank's outcome, for the shards that `shard_of(rank)` gives.
template <class Op, class ShardOf>
auto on_ranks(int ranks, Op op, ShardOf shard_of, std::optional<cudaStream_t> stream_of_first = {}) {
  meeting place(ranks);
  const auto run = [&](int rank) {
    const auto stream = gpukit::detail::make_stream();
    return gpukit::detail::reduce_across<gpukit::automatic>(
        "nccl::reduce", shard_of(rank), op, thread_ranks{place, rank, ranks},
        rank == 0 ? stream_of_first.value_or(stream.get()) : stream.get());
  };
  std::vector<std::future<decltype(run(0))>> results;
  for (int rank = 0; rank < ranks; ++rank) results.push_back(std::async(std::launch::async, run, rank));
  for (const auto& result : results) result.wait();
  return results;
}

} // namespace

TEST_CASE("every rank gets the reduction of all shards, however they are cut", "[gpu]") {
  test::require_gpu();
  constexpr int64_t size = 200003;
  std::mt19937_64 random(1);
  const auto values = test::cancelling_values<float>(size, 250, random);
  const auto maps = test::random_affines(size, 2);
  const test::device_array<float> on_gpu(values);
  const test::device_array<test::affine> maps_on_gpu(maps);
  for (const int ranks : {1, 2, 3, 8, 33, 64}) {
    CAPTURE(ranks);
    std::vector<int64_t> cuts{0, size};
    for (int i = 1; i < ranks; ++i) cuts.push_back(i % 3 == 0 ? cuts.back() : random() % size); // some shards are empty
    std::sort(cuts.begin(), cuts.end());
    const auto shards_of = [&](auto* data) {
      return [&, data](int r) { return view(data + cuts[r], cuts[r + 1] - cuts[r]); };
    };

    const float expected = test::serial_exact_sum(values);
    for (auto& result : on_ranks(ranks, ops::fuse(ops::exact_sum{}, ops::argmax{}), shards_of(on_gpu.data()))) {
      const auto [exact, top] = result.get();
      REQUIRE((test::same_bits(exact, expected) && test::is_right(ops::argmax{}, top, all_of(values))));
    }
    for (auto& result : on_ranks(ranks, test::compose_affines(), shards_of(maps_on_gpu.data()))) {
      REQUIRE(test::is_right(test::compose_affines(), result.get(), all_of(maps)));
    }
  }
}

TEST_CASE("when one rank fails, or none has an element, every rank throws", "[gpu]") {
  test::require_gpu();
  const test::device_array<float> values(8);
  auto results = on_ranks(3, ops::argmax{}, [&](int r) { return view(r == 1 ? nullptr : values.data(), 8); });
  CHECK_THROWS_AS(results[0].get(), std::runtime_error);
  CHECK_THROWS_AS(results[1].get(), std::invalid_argument);
  CHECK_THROWS_AS(results[2].get(), std::runtime_error);
  for (auto& result : on_ranks(2, ops::argmax{}, [&](int) { return view(values.data(), 0); })) {
    CHECK_THROWS_AS(result.get(), std::invalid_argument);
  }
}

TEST_CASE("a rank that cannot wait because of a capture tells the others, and the capture stays valid", "[gpu]") {
  test::require_gpu();
  const test::device_array<float> values(8);
  const auto blocking = gpukit::detail::make_stream(cudaStreamDefault);
  for (cudaStream_t stream : {blocking.get(), cudaStreamLegacy}) {
    check(cudaStreamBeginCapture(blocking.get(), cudaStreamCaptureModeRelaxed));
    auto results = on_ranks(2, ops::argmax{}, [&](int) { return view(values.data(), 8); }, stream);
    CHECK_THROWS_AS(results[0].get(), std::invalid_argument);
    CHECK_THROWS_AS(results[1].get(), std::runtime_error);
    cudaGraph_t graph{};
    REQUIRE(cudaStreamEndCapture(blocking.get(), &graph) == cudaSuccess);
    check(cudaGraphDestroy(graph));
  }
}
