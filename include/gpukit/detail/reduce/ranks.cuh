// A reduction across ranks, over any way to gather: first they agree that all is well, then they fold their states.
#pragma once

#include <gpukit/detail/reduce/launch.cuh>
#include <gpukit/detail/runtime/checked_call.cuh>

#include <exception>
#include <tuple>
#include <vector>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// `Ranks` has rank(), count(), is_on_callers_device(), and gather(mine, all, bytes_each, stream), which collects a
/// part from each rank in device memory and waits.
template <class Policy, class Input, class Op, class Ranks>
GPUKIT_HIDDEN auto reduce_across(const char* function, Input&& shard, const Op& op, const Ranks& ranks,
                                 cudaStream_t given) {
  auto reduction = make_reduction<element_t<source_t<Input>>>(op);
  using state = typename decltype(reduction)::state;
  struct report {
    index_t size;
    int state_bytes;
    int failed;
  };

  // A rank that cannot use the caller's stream must still tell the others, so it does that on another.
  const outside_capture allowed;
  const bool may_use_given = ranks.is_on_callers_device() && may_wait(given) && suits_current_context(given);
  unique_stream aside = may_use_given ? nullptr : make_stream();
  cudaStream_t stream = aside ? aside.get() : with_default_named(given);
  slot_lease lease = borrow_scratch(stream, ranks.count() * sizeof(state) + (ranks.count() + 1) * sizeof(report));
  auto* const states = scratch{static_cast<unsigned*>(lease->memory)}.data<state>();
  char* const inbox = reinterpret_cast<char*>(states + ranks.count());
  char* const outbox = inbox + ranks.count() * sizeof(report);
  const auto post = [&](report mine) {
    check(cudaMemcpyAsync(outbox, &mine, sizeof mine, cudaMemcpyHostToDevice, stream));
  };

  // Runs a step that may fail on one rank alone, then has every rank learn the outcome.
  std::vector<report> reports(ranks.count());
  const auto together = [&](auto step) {
    report mine{0, sizeof(state), 0};
    std::exception_ptr failure;
    try {
      mine.size = step();
    } catch (...) {
      failure = std::current_exception();
      mine.failed = 1;
    }
    post(mine);
    clear(inbox, outbox - inbox, stream);
    ranks.gather(outbox, inbox, sizeof mine, stream);
    check(cudaMemcpyAsync(reports.data(), inbox, outbox - inbox, cudaMemcpyDeviceToHost, stream));
    check(cudaStreamSynchronize(stream));
    if (reports[ranks.rank()].state_bytes == 0) {
      // NCCL has put the gather off until the group ends. It will then tell the other ranks of this failure, through
      // the slot and the stream, which therefore can never be reused.
      post({0, sizeof(state), 1});
      std::ignore = lease.release();
      std::ignore = aside.release();
      reject(function, "this call waits, so it cannot be made between ncclGroupStart and ncclGroupEnd");
    }
    if (failure) std::rethrow_exception(failure);
    for (int r = 0; r < ranks.count(); ++r) {
      const std::string rank = "rank " + std::to_string(r);
      if (reports[r].failed != 0)
        throw std::runtime_error(std::string("gpukit::") + function + ": " + rank + " failed");
      if (reports[r].state_bytes != mine.state_bytes) reject(function, rank + " runs a different reduction");
    }
  };

  together([&] {
    const auto source = as_source(shard);
    const checked_call call(function, reads("shard", source));
    if (!ranks.is_on_callers_device()) reject(function, "comm belongs to another device than the current one");
    check_may_wait(function, given);
    call.check_memory(given);
    return source.shape().size();
  });
  index_t start = 0;
  index_t total = 0;
  for (int r = 0; r < ranks.count(); total += reports[r++].size) start = r == ranks.rank() ? total : start;
  check_has_elements<decltype(reduction)>(function, total, {total});

  together([&] {
    launch_reduce<Policy>(state_of_part<decltype(reduction)>{reduction, start}, as_source(shard), states + ranks.rank(),
                          stream);
    return 0;
  });
  ranks.gather(states + ranks.rank(), states, sizeof(state), stream);
  return reduction.result(fold_parts(reduction, reduction.identity(), states, ranks.count(), stream));
}

} // namespace detail
GPUKIT_END_NAMESPACE
