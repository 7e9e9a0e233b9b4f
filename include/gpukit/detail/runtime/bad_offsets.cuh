// How a kernel tells gpukit::synchronize of a bad offset: through a mailbox in pinned memory. A stream's id picks one
// of its context's mailboxes. Graphs may be replayed on any stream, so they share one more.
#pragma once

#include <gpukit/detail/runtime/stream.cuh>

// The call that waits may be compiled apart from the call that sends, even without CUDA. So this is the one state that
// all of a program shares, and its layout must never change under this name.
namespace gpukit::mailboxes_v1 {

struct alignas(16) mailbox {
  unsigned long long stream; ///< its id, or 0 for a graph
  unsigned long long place;  ///< the offset's index plus 1, or 0 if there is no mail
};

inline constexpr int for_streams = 1023;

struct of_context {
  unsigned long long context;
  mailbox* boxes;
  of_context* older;
};

struct registry {
  std::mutex mutex;
  of_context* newest = nullptr;
};

__attribute__((visibility("default"))) inline registry& all() {
  static auto* const only = new registry;
  return *only;
}

} // namespace gpukit::mailboxes_v1

GPUKIT_BEGIN_NAMESPACE
namespace detail {

class GPUKIT_HIDDEN bad_offset_mail {
  using mailbox = mailboxes_v1::mailbox;

public:
  static bad_offset_mail for_call_on(const known_stream& stream) {
    return {mailboxes(true), stream.capturing ? 0 : stream.id};
  }

  /// Precondition: the stream's work has ended.
  static void throw_if_any_for(const known_stream& stream) {
    mailbox* const all = mailboxes(false);
    if (all == nullptr) return;
    for (const auto sender : {stream.id, 0ULL}) bad_offset_mail(all, sender).throw_if_sent();
  }

#ifdef __CUDACC__
  __device__ void send(index_t index) const { *box_ = {stream_, index + 1ULL}; }
#endif

  void throw_if_sent() const {
    if (box_->stream != stream_) return;
    if (const auto place = __atomic_exchange_n(&box_->place, 0, __ATOMIC_RELAXED); place != 0) {
      reject("reduce_segments", "offsets[" + std::to_string(place - 1) +
                                    "] is negative, past the input's rows, or below the offset before it");
    }
  }

private:
  bad_offset_mail(mailbox* all, unsigned long long stream)
      : box_(all + (stream == 0 ? mailboxes_v1::for_streams : stream % mailboxes_v1::for_streams)), stream_(stream) {}

  /// The current context's. They are never freed, since a graph may hold their address.
  static mailbox* mailboxes(bool creates) {
    const auto context = context_id();
    mailboxes_v1::registry& all = mailboxes_v1::all();
    const std::scoped_lock lock(all.mutex);
    for (const auto* known = all.newest; known != nullptr; known = known->older) {
      if (known->context == context) return known->boxes;
    }
    if (!creates) return nullptr;
    const outside_capture allowed;
    constexpr std::size_t bytes = (mailboxes_v1::for_streams + 1) * sizeof(mailbox);
    mailbox* boxes = nullptr;
    check(cudaMallocHost(&boxes, bytes));
    std::memset(boxes, 0, bytes);
    all.newest = new mailboxes_v1::of_context{context, boxes, all.newest};
    return boxes;
  }

  mailbox* box_;
  unsigned long long stream_;
};

} // namespace detail
GPUKIT_END_NAMESPACE
