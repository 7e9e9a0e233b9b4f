// Scratch memory, which callers never see: what a kernel gets, and how a launch asks for it.
#pragma once

#include <gpukit/detail/runtime/scratch_pool.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// A slot starts with counters, which every kernel leaves at zero.
inline constexpr int scratch_tickets = 4096;
inline constexpr index_t ticket_bytes = scratch_tickets * sizeof(unsigned);

/// What one call may ask for, which leaves the tickets room in a slot of 8 MiB.
inline constexpr index_t most_scratch_bytes = 7 << 20;

struct scratch {
  unsigned* tickets = nullptr;

  template <class T>
  [[nodiscard]] __host__ __device__ T* data() const {
    return reinterpret_cast<T*>(tickets + scratch_tickets);
  }
};

struct GPUKIT_HIDDEN release_slot {
  cudaStream_t stream = nullptr;

  void operator()(scratch_pool::slot* s) const {
    // A slot whose event cannot be recorded might be in use at any later time, so it stays held.
    if (s->last_use == nullptr || cudaEventRecord(s->last_use, stream) == cudaSuccess) --s->holders;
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
  if (bytes == 0) return launch(scratch{});
  scratch_pool& pool = scratch_pool::current();
  if (stream.capturing) {
    scratch_pool::slot& slot = pool.give_to_graph(stream.handle, ticket_bytes + bytes);
    launch(scratch{static_cast<unsigned*>(slot.memory)});
    pool.note_captured(stream.handle, slot);
    return;
  }
  slot_lease lease(pool.owned_by(stream.handle, stream.id, ticket_bytes + bytes));
  if (!lease) lease = borrow_scratch(stream, bytes);
  launch(scratch{static_cast<unsigned*>(lease->memory)});
}

/// The same for several kernels, which may ask for scratch of their own: only the stream's small slot is lent twice.
template <class Launch>
GPUKIT_HIDDEN void with_unshared_scratch(const known_stream& stream, index_t bytes, Launch launch) {
  with_scratch(stream, larger(bytes, scratch_pool::owned_bytes), launch);
}

} // namespace detail
GPUKIT_END_NAMESPACE
