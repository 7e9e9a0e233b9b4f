// A reduction across ranks, over any way to gather: first they agree that all is well, then they fold their states.
#pragma once

#include <gpukit/detail/reduce/parts.cuh>

#include <exception>
#include <vector>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// `Ranks` has rank(), count() and gather(buffer, bytes_each, stream), which fills the other ranks' parts of a device
/// buffer and waits.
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

  // A rank whose stream is being captured must still tell the others, so it does that on another.
  const outside_capture allowed;
  const unique_stream aside = may_wait(given) ? nullptr : make_stream();
  cudaStream_t stream = aside ? aside.get() : given;
  const slot_lease lease = borrow_scratch(stream, ranks.count() * (sizeof(report) + sizeof(state)));
  auto* const states = scratch{static_cast<unsigned*>(lease->memory)}.data<state>();
  char* const mailboxes = reinterpret_cast<char*>(states + ranks.count());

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
    check(cudaMemcpyAsync(mailboxes + ranks.rank() * sizeof mine, &mine, sizeof mine, cudaMemcpyHostToDevice, stream));
    ranks.gather(mailboxes, sizeof mine, stream);
    check(cudaMemcpyAsync(reports.data(), mailboxes, reports.size() * sizeof mine, cudaMemcpyDeviceToHost, stream));
    check(cudaStreamSynchronize(stream));
    if (failure) std::rethrow_exception(failure);
    for (int r = 0; r < ranks.count(); ++r) {
      const std::string rank = "rank " + std::to_string(r);
      if (reports[r].failed != 0)
        throw std::runtime_error(std::string("gpukit::") + function + ": " + rank + " failed");
      if (reports[r].state_bytes != mine.state_bytes) reject(function, rank + " runs a different reduction");
    }
  };

  together([&] {
    const auto in = name_input(function, "shard", shard);
    in.check_arrays();
    check_may_wait(function, given);
    in.check_reachable(stream);
    return in.source.shape().size();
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
  ranks.gather(reinterpret_cast<char*>(states), sizeof(state), stream);
  return reduction.result(fold_parts(reduction, states, ranks.count(), stream));
}

} // namespace detail
GPUKIT_END_NAMESPACE
