// Reductions across the ranks of an NCCL communicator. This is the only header that needs NCCL.
#pragma once

#include <gpukit/detail/reduce/ranks.cuh>
#include <gpukit/reduce.cuh>

#include <nccl.h>

#include <thread>

namespace gpukit {

/// A failed NCCL call, or a failed communicator.
class nccl_error : public std::runtime_error {
public:
  explicit nccl_error(ncclResult_t code)
      : std::runtime_error(std::string("gpukit::nccl: ") + ncclGetErrorString(code)), code_(code) {}

  [[nodiscard]] ncclResult_t code() const noexcept { return code_; }

private:
  ncclResult_t code_;
};

} // namespace gpukit

GPUKIT_BEGIN_NAMESPACE
namespace detail {

class nccl_ranks {
public:
  explicit nccl_ranks(ncclComm_t comm) : comm_(comm) {
    check_nccl(ncclCommUserRank(comm, &rank_));
    check_nccl(ncclCommCount(comm, &count_));
  }

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int count() const { return count_; }

  /// Polls instead of blocking, to notice when the communicator has lost a rank.
  void gather(char* buffer, std::size_t bytes_each, cudaStream_t stream) const {
    check_nccl(ncclAllGather(buffer + rank_ * bytes_each, buffer, bytes_each, ncclChar, comm_, stream));
    while (true) {
      ncclResult_t state{};
      check_nccl(ncclCommGetAsyncError(comm_, &state));
      check_nccl(state);
      const cudaError_t done = state == ncclInProgress ? cudaErrorNotReady : cudaStreamQuery(stream);
      if (done == cudaSuccess) return;
      if (done != cudaErrorNotReady) check(done);
      std::this_thread::yield();
    }
  }

private:
  static void check_nccl(ncclResult_t code) {
    if (code != ncclSuccess && code != ncclInProgress) throw nccl_error(code);
  }

  ncclComm_t comm_;
  int rank_ = 0;
  int count_ = 0;
};

} // namespace detail

namespace nccl {

/// Gives every rank the reduction of all shards, taken as one array in rank order. Every rank calls it, each from its
/// own thread or process, and it waits. Shards may be empty or unequal.
template <class Policy = automatic, class Input, class Op>
auto reduce(Input&& shard, const Op& op, ncclComm_t comm, stream_view stream = {}) {
  constexpr const char* function = "nccl::reduce";
  const detail::traced_call call(function);
  if (comm == nullptr) detail::reject(function, "comm is null");
  return detail::reduce_across<Policy>(function, shard, op, detail::nccl_ranks(comm), stream.get());
}

} // namespace nccl
GPUKIT_END_NAMESPACE
