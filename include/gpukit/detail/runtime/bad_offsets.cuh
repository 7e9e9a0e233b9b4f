// How a kernel tells gpukit::synchronize of a bad offset: through any free one of its context's mailboxes, in pinned
// memory. Graphs may be replayed on any stream, so they all count as one sender.
#pragma once

#include <gpukit/detail/runtime/stream.cuh>

// The call that waits may be compiled apart from the call that sends, even without CUDA. So this is the one state that
// all of a program shares, and its layout must never change under this name.
namespace gpukit::mailboxes_v1 {

/// 0 if free. Otherwise the low bits of the sending stream's id, and below them the offset's index plus 1.
using mailbox = unsigned long long;

inline constexpr int place_bits = 40;
inline constexpr int count = 1024;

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
    return {mailboxes(true), stream.capturing ? any_graph : stream.id};
  }

  /// Precondition: the stream's work has ended.
  static void throw_if_any_for(const known_stream& stream) {
    mailbox* const all = mailboxes(false);
    if (all == nullptr) return;
    for (const auto sender : {stream.id, any_graph}) bad_offset_mail(all, sender).throw_if_sent();
  }

#ifdef __CUDACC__
  /// A sender keeps one unread report. If no box is free, another sender's report gives way.
  __device__ void send(index_t index) const {
    const mailbox report = sender_ << place_bits | (index + 1);
#pragma unroll 1
    for (int i = 0; i < mailboxes_v1::count; ++i) {
      const mailbox held = static_cast<volatile mailbox*>(boxes_)[i];
      if (is_own(held) || (held == 0 && atomicCAS(boxes_ + i, 0, report) == 0)) return;
    }
    boxes_[sender_ % mailboxes_v1::count] = report;
  }
#endif

  void throw_if_sent() const {
    mailbox report = 0;
    for (mailbox* box = boxes_; box != boxes_ + mailboxes_v1::count; ++box) {
      if (is_own(__atomic_load_n(box, __ATOMIC_RELAXED)))
        report = larger(report, __atomic_exchange_n(box, 0, __ATOMIC_RELAXED));
    }
    if (report == 0) return;
    reject("reduce_segments", "offsets[" + std::to_string(report - (sender_ << place_bits) - 1) +
                                  "] is negative, past the input's rows, or below the offset before it");
  }

private:
  static constexpr int place_bits = mailboxes_v1::place_bits;
  static constexpr unsigned long long any_graph = 0;

  bad_offset_mail(mailbox* all, unsigned long long sender) : boxes_(all), sender_(sender << place_bits >> place_bits) {}

  [[nodiscard]] __host__ __device__ bool is_own(mailbox held) const {
    return held != 0 && held >> place_bits == sender_;
  }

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
    constexpr std::size_t bytes = mailboxes_v1::count * sizeof(mailbox);
    mailbox* boxes = nullptr;
    check(cudaMallocHost(&boxes, bytes));
    std::memset(boxes, 0, bytes);
    all.newest = new mailboxes_v1::of_context{context, boxes, all.newest};
    return boxes;
  }

  mailbox* boxes_;
  unsigned long long sender_;
};

} // namespace detail
GPUKIT_END_NAMESPACE
