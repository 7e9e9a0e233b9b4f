// Reductions across the ranks of an NCCL communicator. This is the only header that needs NCCL.
#pragma once

#ifndef __CUDACC__
#include <gpukit/detail/core/needs_cuda.cuh>
#else

#include <gpukit/detail/reduce/ranks.cuh>
#include <gpukit/reduce.cuh>

#include <nccl.h>

#include <optional>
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

/// While this lives, the communicator's device is current, so that even a misplaced call can tell the other ranks.
class GPUKIT_HIDDEN nccl_ranks {
public:
  explicit nccl_ranks(ncclComm_t comm) : comm_(comm) {
    int device = 0;
    check_nccl(ncclCommUserRank(comm, &rank_));
    check_nccl(ncclCommCount(comm, &count_));
    check_nccl(ncclCommCuDevice(comm, &device));
    if (device == current_ordinal()) return;
    callers_context_.emplace();
    check(cudaSetDevice(device));
  }
  ~nccl_ranks() {
    if (callers_context_) std::ignore = callers_context_->make_current();
  }
  nccl_ranks(const nccl_ranks&) = delete;
  nccl_ranks& operator=(const nccl_ranks&) = delete;

  [[nodiscard]] int rank() const { return rank_; }
  [[nodiscard]] int count() const { return count_; }
  [[nodiscard]] bool is_on_callers_device() const { return !callers_context_; }

  /// Polls instead of blocking, to notice when the communicator has lost a rank.
  void gather(const void* mine, void* all, std::size_t bytes_each, cudaStream_t stream) const {
    check_nccl(ncclAllGather(mine, all, bytes_each, ncclChar, comm_, stream));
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
  std::optional<saved_context> callers_context_; ///< if it is on another device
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

#endif
