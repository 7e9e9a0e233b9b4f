// Errors, streams, scratch, a timer and a description of the GPU.
#pragma once

#include <gpukit/detail/runtime/bad_offsets.cuh>
#include <gpukit/detail/runtime/buffers.cuh>
#include <gpukit/detail/runtime/scratch.cuh>

#include <cstddef>
#include <string>

namespace gpukit {

struct device_info {
  std::string name;
  int sm_count;
  std::size_t memory_bytes;
  int cc_major;
  int cc_minor;
  double peak_bytes_per_s; ///< from the memory's clock and bus width
};

} // namespace gpukit

GPUKIT_BEGIN_NAMESPACE

/// Gives the current device's idle scratch and pinned buffers back to CUDA. Like cudaFree, it waits for the work that
/// is queued. What a running call or a living graph holds stays, so this is safe at any time and from any thread.
GPUKIT_HIDDEN inline void release_scratch() {
  detail::scratch_pool::current().release_idle();
  detail::buffer_pool::current().release_idle();
}

/// Waits for the stream. Throws std::invalid_argument, once, if a reduce_segments on it, or in a graph, has met a bad
/// offset.
GPUKIT_HIDDEN inline void synchronize(stream_view stream = {}) {
  detail::check_may_wait("synchronize", stream.get());
  detail::check_context("synchronize", stream.get());
  const detail::outside_capture allowed;
  check(cudaStreamSynchronize(stream.get()));
  detail::bad_offset_mail::throw_if_any_for(stream.get());
}

/// Measures the GPU's time for the work that is put on a stream after the timer is made.
class timer {
public:
  explicit timer(stream_view stream = {}) : stream_(stream.get()) { restart(); }

  void restart() { check(cudaEventRecord(start_.get(), stream_)); }

  /// Waits for the work so far.
  [[nodiscard]] float elapsed_ms() const {
    detail::check_may_wait("timer", stream_);
    const detail::outside_capture allowed;
    check(cudaEventRecord(stop_.get(), stream_));
    check(cudaEventSynchronize(stop_.get()));
    float ms = 0;
    check(cudaEventElapsedTime(&ms, start_.get(), stop_.get()));
    return ms;
  }

private:
  cudaStream_t stream_;
  detail::unique_event start_ = detail::make_event(cudaEventDefault);
  detail::unique_event stop_ = detail::make_event(cudaEventDefault);
};

inline device_info current_device() {
  cudaDeviceProp card{};
  check(cudaGetDeviceProperties(&card, detail::current_ordinal()));
  const double transfers_per_s = 2e3 * detail::device_attribute(cudaDevAttrMemoryClockRate); // kHz, two a cycle
  return {card.name,           card.multiProcessorCount,
          card.totalGlobalMem, card.major,
          card.minor,          transfers_per_s * card.memoryBusWidth / 8};
}

GPUKIT_END_NAMESPACE
