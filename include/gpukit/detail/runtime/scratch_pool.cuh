// Where scratch comes from. Two kernels may share a slot only if something orders them, so:
//
//   - Each of the first streams owns a small slot for good, which costs a warm call one look-up.
//   - Later streams, and large needs, borrow a slot. An event after each use tells when another stream may have it.
//   - A graph keeps its slots until it is gone, because it may be replayed on any stream. Calls that the graph itself
//     orders share one.
//
// Nothing is freed at exit, when the CUDA runtime may be gone already.
#pragma once

#include <gpukit/detail/runtime/capture.cuh>
#include <gpukit/detail/runtime/stream.cuh>

#include <atomic>
#include <list>
#include <mutex>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// The slots of one context.
class GPUKIT_HIDDEN scratch_pool {
public:
  struct slot {
    void* memory = nullptr;
    index_t bytes = 0;
    std::atomic<int> holders{0};         ///< calls and graphs
    unsigned long long last_user = 0;    ///< the id of a stream or a capture
    cudaEvent_t last_use = nullptr;      ///< if streams borrow it
    cudaGraphNode_t last_node = nullptr; ///< if a graph has it; null while a call is adding the next
  };

  static constexpr index_t owned_bytes = 256 << 10;

  static scratch_pool& current() { return of_current_context<scratch_pool>(); }

  /// The stream's own slot, or null if it has none that is large enough.
  slot* owned_by(cudaStream_t stream, unsigned long long stream_id, index_t bytes) {
    if (bytes > owned_bytes) return nullptr;
    const std::scoped_lock lock(mutex_);
    for (auto s = owned_.begin(); s != owned_.end(); ++s) {
      if (s->last_user != stream_id) continue;
      ++s->holders;
      owned_.splice(owned_.begin(), owned_, s); // where the next call looks first
      return &*s;
    }
    if (owned_.size() == max_owners) return nullptr;
    const outside_capture allowed;
    return &add(owned_, owned_bytes, allocate(owned_bytes, stream), stream_id);
  }

  /// A slot that is safe for the next work on the stream. The caller records last_use before it lets go.
  slot& borrow(cudaStream_t stream, unsigned long long stream_id, index_t bytes) {
    const std::scoped_lock lock(mutex_);
    const outside_capture allowed;
    slot* found = hold(shared_, bytes, [&](const slot& s) { return s.last_user == stream_id; });
    if (found == nullptr) found = hold(shared_, bytes, is_idle);
    if (found == nullptr && shared_.size() >= max_shared) { // queue behind another stream rather than grow for ever
      found =
          hold(shared_, bytes, [&](const slot& s) { return cudaStreamWaitEvent(stream, s.last_use) == cudaSuccess; });
    }
    if (found == nullptr) {
      auto event = make_event();
      found = &add(shared_, bytes, allocate(ceil_power_of_two(bytes), stream));
      found->last_use = event.release();
    }
    found->last_user = stream_id;
    return *found;
  }

  /// A slot that the graph being captured holds for as long as it, or a copy of it, lives. The caller launches one
  /// kernel and then calls note_captured.
  GPUKIT_RARE slot& give_to_graph(cudaStream_t stream, index_t bytes) {
    const capture_state capture(stream);
    const std::scoped_lock lock(mutex_);
    const outside_capture allowed;
    slot* found = find_finished(capture, bytes);
    if (found == nullptr) {
      found = hold(for_graphs_, bytes, [](const slot&) { return true; });
      if (found == nullptr) {
        const unique_stream aside = make_stream(); // so that the graph does not clear the slot on every replay
        found = &add(for_graphs_, bytes, allocate(ceil_power_of_two(bytes), aside.get()));
        check(cudaStreamSynchronize(aside.get()));
      }
      tie_to(capture.graph, found, [](void* held) { --static_cast<slot*>(held)->holders; });
    }
    found->last_user = capture.id;
    found->last_node = nullptr;
    return *found;
  }

  /// Lets calls that follow the stream's latest node use the slot again.
  GPUKIT_RARE void note_captured(cudaStream_t stream, slot& used) {
    const capture_state capture(stream);
    const std::scoped_lock lock(mutex_);
    if (capture.latest.size() == 1) used.last_node = capture.latest[0];
  }

  /// Pinned memory for a call that waits.
  slot& borrow_pinned(index_t bytes) {
    const std::scoped_lock lock(mutex_);
    if (slot* found = hold(pinned_, bytes, [](const slot&) { return true; })) return *found;
    const outside_capture allowed;
    void* memory = nullptr;
    check(cudaMallocHost(&memory, ceil_power_of_two(bytes)));
    return add(pinned_, bytes, memory);
  }

  /// Frees the slots that nobody holds. Queued kernels may still use them, but cudaFree waits for those.
  GPUKIT_RARE void release_idle() {
    std::list<slot> on_device;
    std::list<slot> on_host;
    {
      const std::scoped_lock lock(mutex_);
      move_idle(owned_, on_device);
      move_idle(shared_, on_device);
      move_idle(for_graphs_, on_device);
      move_idle(pinned_, on_host);
    }
    const outside_capture allowed;
    for (const slot& s : on_device) {
      check(cudaFree(s.memory));
      if (s.last_use != nullptr) check(cudaEventDestroy(s.last_use));
    }
    for (const slot& s : on_host) check(cudaFreeHost(s.memory));
  }

private:
  static constexpr std::size_t max_owners = 64;
  static constexpr std::size_t max_shared = 256; // twice the kernels that a GPU runs at once

  static bool is_idle(const slot& s) { return cudaEventQuery(s.last_use) == cudaSuccess; }

  GPUKIT_RARE static void* allocate(index_t bytes, cudaStream_t stream) {
    void* memory = nullptr;
    check(cudaMalloc(&memory, bytes));
    std::unique_ptr<void, destroy_with<cudaFree>> until_cleared(memory);
    clear(memory, bytes, stream); // past the tickets too, or initcheck faults states' padding
    return until_cleared.release();
  }

  GPUKIT_RARE static slot& add(std::list<slot>& slots, index_t bytes, void* memory, unsigned long long user = 0) {
    slot& added = slots.emplace_back();
    added.memory = memory;
    added.bytes = ceil_power_of_two(bytes);
    added.holders = 1;
    added.last_user = user;
    return added;
  }

  static void move_idle(std::list<slot>& from, std::list<slot>& to) {
    for (auto next = from.begin(); next != from.end();) {
      if (const auto s = next++; s->holders == 0) to.splice(to.end(), from, s);
    }
  }

  /// A slot of this capture whose last kernel ends before the stream's next one starts, or null.
  slot* find_finished(const capture_state& capture, index_t bytes) {
    const auto suits = [&](const slot& s) { return s.last_user == capture.id && s.bytes >= bytes; };
    node_set ends;
    for (const slot& s : for_graphs_) {
      if (suits(s) && s.last_node != nullptr) ends.insert(s.last_node);
    }
    cudaGraphNode_t nearest = capture.find_earlier(ends);
    for (slot& s : for_graphs_) {
      if (nearest != nullptr && suits(s) && s.last_node == nearest) return &s;
    }
    return nullptr;
  }

  /// Searches from the slot that was taken longest ago.
  template <class Suits>
  static slot* hold(std::list<slot>& slots, index_t bytes, Suits suits) {
    for (auto s = slots.begin(); s != slots.end(); ++s) {
      if (s->holders > 0 || s->bytes < bytes || !suits(*s)) continue;
      s->holders = 1;
      slots.splice(slots.end(), slots, s);
      return &*s;
    }
    return nullptr;
  }

  std::mutex mutex_;
  std::list<slot> owned_;
  std::list<slot> shared_;
  std::list<slot> for_graphs_;
  std::list<slot> pinned_;
};

} // namespace detail
GPUKIT_END_NAMESPACE
