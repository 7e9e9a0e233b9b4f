// Errors, streams, a timer and a description of the GPU.
#pragma once

#include <gpukit/detail/config.cuh>

#include <cstddef>
#include <memory>
#include <stdexcept>
#include <string>

namespace gpukit {

/// A failed CUDA call.
class cuda_error : public std::runtime_error {
public:
  cuda_error(cudaError_t code, const std::string& where)
      : std::runtime_error(where + ": " + cudaGetErrorName(code) + ": " + cudaGetErrorString(code)), code_(code) {}

  [[nodiscard]] cudaError_t code() const noexcept { return code_; }

private:
  cudaError_t code_;
};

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

/// Throws cuda_error, naming the caller's file and line, unless the code is cudaSuccess.
inline void check(cudaError_t code, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (code == cudaSuccess) return;
  cudaGetLastError(); // the exception reports it; left pending, it would fail some later, unrelated check
  throw cuda_error(code, std::string(file) + ":" + std::to_string(line));
}

/// What every stream parameter takes: a cudaStream_t (0 included), or anything whose get() gives one.
class stream_view {
public:
  stream_view(cudaStream_t stream = nullptr) : stream_(stream) {}

  template <class Stream, class = decltype(cudaStream_t{std::declval<const Stream&>().get()})>
  stream_view(const Stream& stream) : stream_(stream.get()) {}

  [[nodiscard]] cudaStream_t get() const { return stream_; }

private:
  cudaStream_t stream_;
};

namespace detail {

template <auto Destroy>
struct destroy_with {
  template <class T>
  void operator()(T* handle) const {
    Destroy(handle);
  }
};

using unique_event = std::unique_ptr<CUevent_st, destroy_with<cudaEventDestroy>>;
using unique_stream = std::unique_ptr<CUstream_st, destroy_with<cudaStreamDestroy>>;

inline unique_event make_event(unsigned flags = cudaEventDisableTiming) {
  cudaEvent_t event{};
  check(cudaEventCreateWithFlags(&event, flags));
  return unique_event(event);
}

inline unique_stream make_stream(unsigned flags = cudaStreamNonBlocking) {
  cudaStream_t stream{};
  check(cudaStreamCreateWithFlags(&stream, flags));
  return unique_stream(stream);
}

inline int current_ordinal() {
  int device = 0;
  check(cudaGetDevice(&device));
  return device;
}

inline int device_attribute(cudaDeviceAttr attribute) {
  int value = 0;
  check(cudaDeviceGetAttribute(&value, attribute, current_ordinal()));
  return value;
}

} // namespace detail

/// Measures the GPU's time for the work that is put on a stream after the timer is made.
class timer {
public:
  explicit timer(stream_view stream = {}) : stream_(stream.get()) { restart(); }

  void restart() { check(cudaEventRecord(start_.get(), stream_)); }

  /// Waits for the work so far.
  [[nodiscard]] float elapsed_ms() const {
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
