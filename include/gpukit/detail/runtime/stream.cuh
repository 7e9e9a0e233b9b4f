// Streams and events, and what a call must know of its stream.
#pragma once

#include <gpukit/detail/runtime/device.cuh>
#include <gpukit/detail/shapes/array_info.cuh>
#include <gpukit/detail/tuning/runtime.cuh>

#include <memory>

GPUKIT_BEGIN_NAMESPACE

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

/// The driver cannot tell which default stream a caller was compiled for.
inline cudaStream_t with_default_named(cudaStream_t stream) {
#ifdef CUDA_API_PER_THREAD_DEFAULT_STREAM
  return stream != nullptr ? stream : cudaStreamPerThread;
#else
  return stream != nullptr ? stream : cudaStreamLegacy;
#endif
}

/// A stream with what scratch and launches must know of it, so that a call asks once.
struct GPUKIT_HIDDEN known_stream {
  cudaStream_t handle;
  const device_facts& device = of_current_context<device_facts>();
  bool capturing;
  unsigned long long id = 0; ///< unless capturing: the question would end the capture

  known_stream(cudaStream_t stream) : handle(with_default_named(stream)) {
    CUstreamCaptureStatus status{};
    check(driver::get().capture_status(handle, &status));
    capturing = status != CU_STREAM_CAPTURE_STATUS_NONE;
    if (!capturing) check(driver::get().stream_id(handle, &id));
  }
};

/// For a call that asks a question, where the one error means no. Any other error throws.
inline bool succeeded(cudaError_t code, cudaError_t refusal) {
  if (code == refusal) {
    cudaGetLastError();
    return false;
  }
  check(code);
  return true;
}

/// The driver runs a kernel in its stream's context, whereas scratch and the checks of pointers are the current one's.
GPUKIT_HIDDEN inline bool suits_current_context(cudaStream_t stream) {
  if (stream == nullptr) return true;
  CUcontext current = nullptr;
  CUcontext own = nullptr;
  const bool are_known =
      driver::get().get_context(&current) == cudaSuccess && driver::get().stream_context(stream, &own) == cudaSuccess;
  if (are_known && own == current) return true;
  // A new thread has no context yet, and a green context shares its device's memory. CUDA takes an event from both.
  return succeeded(cudaEventRecord(make_event().get(), stream), cudaErrorInvalidResourceHandle);
}

GPUKIT_HIDDEN inline void check_context(const char* function, cudaStream_t stream) {
  if (!suits_current_context(stream))
    reject(function, "stream belongs to another device or context than the current one");
}

/// Not while the stream is being captured. Nor on the default stream, while a stream that it would wait for is.
inline bool may_wait(cudaStream_t stream) {
  cudaStreamCaptureStatus status{};
  return succeeded(cudaStreamIsCapturing(stream, &status), cudaErrorStreamCaptureImplicit) &&
         status == cudaStreamCaptureStatusNone;
}

inline void check_may_wait(const char* function, cudaStream_t stream, const char* advice = "") {
  if (!may_wait(stream)) reject(function, std::string("stream is being captured, so this call cannot wait") + advice);
}

/// Lets this thread allocate and wait while a capture is open, here or in another thread.
class GPUKIT_HIDDEN outside_capture {
public:
  outside_capture() { check(cudaThreadExchangeStreamCaptureMode(&mode_)); }
  ~outside_capture() { cudaThreadExchangeStreamCaptureMode(&mode_); }
  outside_capture(const outside_capture&) = delete;
  outside_capture& operator=(const outside_capture&) = delete;

private:
  cudaStreamCaptureMode mode_ = cudaStreamCaptureModeRelaxed;
};

/// This thread's latest launches on one stream. Starting a kernel early only pays in such a run, and is not safe
/// outside one: once a graph has run, driver 580 hangs on new streams that start a kernel early after a memset.
struct GPUKIT_HIDDEN launch_streak {
  unsigned long long stream = 0;
  int launches = 0;

  static launch_streak& current() {
    thread_local launch_streak streak;
    return streak;
  }

  /// Counts a launch, and says whether it may start early.
  bool extend(const known_stream& on) {
    if (on.capturing) return false; // its edges would break code that inspects graphs
    constexpr int long_enough = tuning::launches_before_early_start;
    *this = {on.id, on.id == stream ? smaller(launches + 1, long_enough) : 0};
    return launches == long_enough;
  }
};

GPUKIT_HIDDEN inline void clear(void* memory, index_t bytes, cudaStream_t stream) {
  check(cudaMemsetAsync(memory, 0, bytes, stream));
  launch_streak::current().launches = 0;
}

} // namespace detail
GPUKIT_END_NAMESPACE
