// Device memory and streams that calls own for a while, and that are too slow to get from CUDA each time.
#pragma once

#include <gpukit/detail/runtime/capture.cuh>
#include <gpukit/detail/runtime/stream.cuh>

#include <list>
#include <vector>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// The last owner gives it back to the pool, with no call to CUDA.
using buffer = std::shared_ptr<char>;

/// Those of one context.
class GPUKIT_HIDDEN buffer_pool {
public:
  struct stream_return {
    buffer_pool* pool = nullptr;

    void operator()(cudaStream_t stream) const {
      cudaStreamSynchronize(stream); // after an exception, it may still use its owner's memory
      const std::scoped_lock lock(pool->idle_mutex_);
      pool->idle_streams_.push_back(stream);
    }
  };
  using stream_lease = std::unique_ptr<CUstream_st, stream_return>;

  static buffer_pool& current() { return of_current_context<buffer_pool>(); }

  /// An idle stream that waits for no other.
  stream_lease borrow_stream() {
    const std::scoped_lock lock(idle_mutex_);
    if (idle_streams_.empty()) return {make_stream().release(), {this}};
    stream_lease lease(idle_streams_.back(), {this});
    idle_streams_.pop_back();
    return lease;
  }

  /// Rounds the size up to a power of two.
  buffer borrow(index_t bytes) {
    bytes = ceil_power_of_two(bytes);
    std::vector<void*>& idle = idle_[__builtin_ctzll(bytes)];
    void* memory = nullptr;
    if (const std::scoped_lock lock(idle_mutex_); !idle.empty()) {
      memory = idle.back();
      idle.pop_back();
    }
    if (memory == nullptr) check(cudaMalloc(&memory, bytes));
    return {static_cast<char*>(memory), [this, &idle](char* unused) {
              const std::scoped_lock lock(idle_mutex_);
              idle.push_back(unused);
            }};
  }

  /// Waits for the copy alone, and so works during a capture.
  buffer copy_of(const void* data, index_t bytes) {
    const outside_capture allowed;
    buffer copy = borrow(bytes);
    const stream_lease aside = borrow_stream();
    check(cudaMemcpyAsync(copy.get(), data, bytes, cudaMemcpyHostToDevice, aside.get()));
    check(cudaStreamSynchronize(aside.get()));
    return copy;
  }

  /// Owns the buffers until the stream's work so far has ended, or for as long as the graph being captured lives.
  void keep_for(const known_stream& stream, std::vector<buffer> buffers) {
    if (stream.capturing) {
      tie_to(capture_state(stream.handle).graph, new auto(std::move(buffers)),
             [](void* kept) { delete static_cast<std::vector<buffer>*>(kept); });
      return;
    }
    const outside_capture allowed;
    const std::scoped_lock lock(kept_mutex_);
    // The oldest entry is reused if its work has ended. If not, it goes last, so that it holds up no other.
    if (!kept_.empty()) kept_.splice(kept_.end(), kept_, kept_.begin());
    if (kept_.empty() || !kept_.back().has_ended()) kept_.push_back({make_event(), {}});
    kept_.back().buffers = std::move(buffers);
    check(cudaEventRecord(kept_.back().last_use.get(), stream.handle));
  }

  void release_idle() {
    const outside_capture allowed;
    {
      const std::scoped_lock lock(kept_mutex_);
      kept_.remove_if([](const queued_use& use) { return use.has_ended(); });
    }
    for (std::vector<void*>& idle : idle_) {
      std::vector<void*> freed;
      if (const std::scoped_lock lock(idle_mutex_); !idle.empty()) freed.swap(idle);
      for (void* memory : freed) check(cudaFree(memory));
    }
  }

private:
  struct queued_use {
    unique_event last_use;
    std::vector<buffer> buffers;

    [[nodiscard]] bool has_ended() const { return cudaEventQuery(last_use.get()) == cudaSuccess; }
  };

  std::mutex idle_mutex_;
  std::vector<void*> idle_[64]; ///< by the logarithm of their size
  std::vector<cudaStream_t> idle_streams_;
  std::mutex kept_mutex_;
  std::list<queued_use> kept_;
};

} // namespace detail
GPUKIT_END_NAMESPACE
