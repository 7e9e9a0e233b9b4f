// A stand-in for a communicator, whose ranks are threads on one GPU.
#pragma once

#include <gpukit/detail/reduce/ranks.cuh>

#include <condition_variable>
#include <functional>
#include <future>
#include <optional>

namespace test {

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

/// What rank 0 does differently from the others.
struct first_rank {
  std::optional<cudaStream_t> stream;
  bool is_on_another_device = false;
  bool is_in_group = false; ///< so that its gathers wait until its call has ended
};

struct thread_ranks {
  meeting& place;
  int mine;
  int all;
  first_rank quirks;
  std::vector<std::function<void()>>& group;

  [[nodiscard]] int rank() const { return mine; }
  [[nodiscard]] int count() const { return all; }
  [[nodiscard]] bool is_on_callers_device() const { return !quirks.is_on_another_device; }

  void gather(const void* from, void* to, std::size_t bytes_each, cudaStream_t stream) const {
    const auto exchange = [=, &among = place, rank = mine] {
      std::vector<char> part(bytes_each);
      gpukit::check(cudaMemcpyAsync(part.data(), from, bytes_each, cudaMemcpyDefault, stream));
      gpukit::check(cudaStreamSynchronize(stream));
      const std::vector<char> whole = among.exchange(rank, part);
      gpukit::check(cudaMemcpyAsync(to, whole.data(), whole.size(), cudaMemcpyDefault, stream));
      gpukit::check(cudaStreamSynchronize(stream));
    };
    if (quirks.is_in_group) {
      group.emplace_back(exchange);
    } else {
      exchange();
    }
  }
};

/// Each rank's outcome, for the shards that `shard_of(rank)` gives.
template <class Op, class ShardOf>
auto on_ranks(int ranks, Op op, ShardOf shard_of, const first_rank& first = {}) {
  meeting place(ranks);
  const auto run = [&](int rank) {
    const auto stream = gpukit::detail::make_stream();
    std::vector<std::function<void()>> group;
    const thread_ranks me{place, rank, ranks, rank == 0 ? first : first_rank{}, group};
    try {
      return gpukit::detail::reduce_across<gpukit::automatic>("nccl::reduce", shard_of(rank), op, me,
                                                              me.quirks.stream.value_or(stream.get()));
    } catch (...) {
      for (const auto& gather : group) gather();
      throw;
    }
  };
  std::vector<std::future<decltype(run(0))>> results;
  for (int rank = 0; rank < ranks; ++rank) results.push_back(std::async(std::launch::async, run, rank));
  for (const auto& result : results) result.wait();
  return results;
}

} // namespace test
