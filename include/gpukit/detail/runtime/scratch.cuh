// Scratch memory, which callers never see. Two kernels may share a slot only if one stream orders them, so:
//
//   - Each of the first streams owns a small slot for good, which costs a warm call one look-up.
//   - Later streams, and large needs, borrow a slot. An event after each use tells when another stream may have it.
//   - A captured call keeps a slot until its graph is gone, because a graph may be replayed on any stream.
//
// Nothing is freed at exit, when the CUDA runtime may be gone already.
#pragma once

#include <gpukit/detail/runtime/launch.cuh>

#include <atomic>
#include <list>
#include <map>
#include <mutex>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// A slot starts with counters, which every kernel leaves at zero.
inline constexpr int scratch_tickets = 4096;
inline constexpr index_t ticket_bytes = scratch_tickets * sizeof(unsigned);

struct scratch {
  unsigned* tickets = nullptr;

  template <class T>
  [[nodiscard]] __host__ __device__ T* data() const {
    return reinterpret_cast<T*>(tickets + scratch_tickets);
  }
};

/// Differs for each device, and after each reset. The runtime has no such query, but it hands out the driver's.
GPUKIT_HIDDEN inline unsigned long long context_id() {
  static const auto get_id = [] {
    void* function = nullptr;
#if CUDART_VERSION >= 12050
    check(cudaGetDriverEntryPointByVersion("cuCtxGetId", &function, 12000, cudaEnableDefault));
#else
    check(cudaGetDriverEntryPoint("cuCtxGetId", &function, cudaEnableDefault));
#endif
    return reinterpret_cast<cudaError_t (*)(void*, unsigned long long*)>(function);
  }();
  unsigned long long id = 0;
  if (get_id(nullptr, &id) == cudaSuccess) return id;
  check(cudaSetDevice(current_ordinal())); // a new thread, or a reset device, has no context yet
  check(get_id(nullptr, &id));
  return id;
}

/// The slots of one context.
class GPUKIT_HIDDEN scratch_pool {
public:
  struct slot {
    void* memory = nullptr;
    index_t bytes = 0;
    cudaEvent_t last_use = nullptr;
    unsigned long long last_stream = 0;
    std::atomic<bool> held{false}; ///< by a call or a graph
  };

  static scratch_pool& current() {
    static auto* const mutex = new std::mutex;
    static auto* const by_context = new std::map<unsigned long long, scratch_pool>;
    const auto id = context_id();
    const std::scoped_lock lock(*mutex);
    return (*by_context)[id];
  }

  /// The stream's own slot, or null if it has none that is large enough.
  void* owned_by(cudaStream_t stream, unsigned long long stream_id, index_t bytes) {
    if (bytes > owned_bytes) return nullptr;
    const std::scoped_lock lock(mutex_);
    if (const auto found = owned_.find(stream_id); found != owned_.end()) return found->second;
    if (owned_.size() == max_owners) return nullptr;
    const outside_capture allowed;
    return owned_.emplace(stream_id, allocate(owned_bytes, stream)).first->second;
  }

  /// A slot that is safe for the next work on the stream. The caller records last_use and then clears `held`.
  slot& borrow(cudaStream_t stream, unsigned long long stream_id, index_t bytes) {
    const std::scoped_lock lock(mutex_);
    const outside_capture allowed;
    slot* found = hold(shared_, bytes, [&](const slot& s) { return s.last_stream == stream_id; });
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
    found->last_stream = stream_id;
    return *found;
  }

  /// A slot that the graph being captured on the stream holds for as long as it, or a copy of it, lives.
  void* give_to_graph(cudaStream_t stream, index_t bytes) {
    const std::scoped_lock lock(mutex_);
    const outside_capture allowed;
    slot* found = hold(for_graphs_, bytes, [](const slot&) { return true; });
    if (found == nullptr) {
      const unique_stream aside = make_stream(); // so that the graph does not clear the slot on every replay
      found = &add(for_graphs_, bytes, allocate(ceil_power_of_two(bytes), aside.get()));
      check(cudaStreamSynchronize(aside.get()));
    }
    cudaStreamCaptureStatus status{};
    cudaGraph_t graph{};
    check(cudaStreamGetCaptureInfo(stream, &status, nullptr, &graph));
    cudaUserObject_t tie{};
    check(cudaUserObjectCreate(
        &tie, found, [](void* s) { static_cast<slot*>(s)->held = false; }, 1, cudaUserObjectNoDestructorSync));
    const cudaError_t retained = cudaGraphRetainUserObject(graph, tie);
    cudaUserObjectRelease(tie);
    check(retained);
    return found->memory;
  }

  /// Pinned memory for a call that waits, and clears `held` when it is done.
  slot& borrow_pinned(index_t bytes) {
    const std::scoped_lock lock(mutex_);
    if (slot* found = hold(pinned_, bytes, [](const slot&) { return true; })) return *found;
    const outside_capture allowed;
    void* memory = nullptr;
    check(cudaMallocHost(&memory, ceil_power_of_two(bytes)));
    return add(pinned_, bytes, memory);
  }

private:
  static constexpr index_t owned_bytes = 256 << 10;
  static constexpr std::size_t max_owners = 64;
  static constexpr std::size_t max_shared = 256; // twice the kernels that a GPU runs at once

  static bool is_idle(const slot& s) { return cudaEventQuery(s.last_use) == cudaSuccess; }

  static void* allocate(index_t bytes, cudaStream_t stream) {
    void* memory = nullptr;
    check(cudaMalloc(&memory, bytes));
    std::unique_ptr<void, destroy_with<cudaFree>> until_cleared(memory);
    clear(memory, bytes, stream); // past the tickets too, or initcheck faults states' padding
    return until_cleared.release();
  }

  static slot& add(std::list<slot>& slots, index_t bytes, void* memory) {
    slot& added = slots.emplace_back();
    added.memory = memory;
    added.bytes = ceil_power_of_two(bytes);
    added.held = true;
    return added;
  }

  /// Searches from the slot that was taken longest ago.
  template <class Suits>
  static slot* hold(std::list<slot>& slots, index_t bytes, Suits suits) {
    for (auto s = slots.begin(); s != slots.end(); ++s) {
      if (s->held || s->bytes < bytes || !suits(*s)) continue;
      s->held = true;
      slots.splice(slots.end(), slots, s);
      return &*s;
    }
    return nullptr;
  }

  std::mutex mutex_;
  std::map<unsigned long long, void*> owned_;
  std::list<slot> shared_;
  std::list<slot> for_graphs_;
  std::list<slot> pinned_;
};

struct GPUKIT_HIDDEN release_slot {
  cudaStream_t stream = nullptr;

  void operator()(scratch_pool::slot* s) const {
    // A slot whose event cannot be recorded might be in use at any later time, so it stays held.
    if (s->last_use == nullptr || cudaEventRecord(s->last_use, stream) == cudaSuccess) s->held = false;
  }
};

using slot_lease = std::unique_ptr<scratch_pool::slot, release_slot>;

/// A slot with room for `bytes` after the tickets, which no other call uses while the lease lasts.
GPUKIT_HIDDEN inline slot_lease borrow_scratch(const known_stream& stream, index_t bytes) {
  return {&scratch_pool::current().borrow(stream.handle, stream.id, ticket_bytes + bytes), {stream.handle}};
}

/// Calls launch(scratch), which puts one kernel on the stream, with room for `bytes` after the tickets.
template <class Launch>
GPUKIT_HIDDEN void with_scratch(const known_stream& stream, index_t bytes, Launch launch) {
  void* memory = nullptr;
  slot_lease lease;
  if (bytes > 0) {
    scratch_pool& pool = scratch_pool::current();
    memory = stream.capturing ? pool.give_to_graph(stream.handle, ticket_bytes + bytes)
                              : pool.owned_by(stream.handle, stream.id, ticket_bytes + bytes);
    if (memory == nullptr) {
      lease = borrow_scratch(stream, bytes);
      memory = lease->memory;
    }
  }
  launch(scratch{static_cast<unsigned*>(memory)});
}

/// Calls launch(address), which has a kernel write a T straight to the host, and waits for it.
template <class T, class Launch>
GPUKIT_HIDDEN T wait_for_value(cudaStream_t stream, Launch launch) {
  const slot_lease lease(&scratch_pool::current().borrow_pinned(sizeof(T)));
  launch(static_cast<T*>(lease->memory));
  const outside_capture allowed;
  check(cudaStreamSynchronize(stream));
  return *static_cast<T*>(lease->memory);
}

} // namespace detail
GPUKIT_END_NAMESPACE
