// The checks that every algorithm makes before it launches. Only check_reachable needs a GPU, so it goes last.
#pragma once

#include <gpukit/detail/plan/overlap.cuh>
#include <gpukit/runtime.cuh>

#include <cstdio>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

inline std::string address_text(std::uintptr_t address) {
  char text[24];
  std::snprintf(text, sizeof text, "%#llx", static_cast<unsigned long long>(address));
  return text;
}

inline std::string strides_text(const array_info& array) {
  return "byte strides " + list_text(array.stride, array.shape.rank) + " for shape " + to_string(array.shape);
}

/// Extents, strides and pointer. An empty array may have any pointer.
inline void check_array(const char* function, const char* argument, const array_info& array) {
  check_extents(function, argument, array.shape, array.element_bytes);
  if (array.shape.size() == 0) return;
  if (array.address == 0) reject(function, argument + (" is a null pointer, with shape " + to_string(array.shape)));
  if (array.address % array.alignment != 0) {
    reject(function, argument + (" is at " + address_text(array.address)) + ", which is not aligned to " +
                         std::to_string(array.alignment) + " bytes");
  }
  index_t span = 0;
  for (int d = 0; d < array.shape.rank; ++d) {
    index_t reach = 0;
    if (__builtin_mul_overflow(array.shape.extent[d] - 1, array.stride[d], &reach) || reach < 0 ||
        reach > max_bytes - span) {
      reject(function, argument + (" has strides that are negative or overflow: " + strides_text(array)));
    }
    span += reach;
  }
}

inline void check_output(const char* function, const char* argument, const array_info& array) {
  check_array(function, argument, array);
  if (overlaps_itself(array)) reject(function, argument + (" has elements that overlap: " + strides_text(array)));
}

inline void check_shape(const char* function, const char* argument, const shape& given, const shape& expected) {
  if (given == expected) return;
  reject(function, argument + (" has shape " + to_string(given)) + ", but " + to_string(expected) + " is expected");
}

inline void check_disjoint(const char* function, const char* input_name, const array_info& input,
                           const array_info& out) {
  if (!overlaps(input, out)) return;
  reject(function, "out (at " + address_text(out.address) + ", shape " + to_string(out.shape) + ") overlaps " +
                       input_name + " (at " + address_text(input.address) + ", shape " + to_string(input.shape) + ")");
}

inline bool is_capturing(cudaStream_t stream) {
  cudaStreamCaptureStatus status{};
  check(cudaStreamIsCapturing(stream, &status));
  return status != cudaStreamCaptureStatusNone;
}

/// A stream with what scratch and launches must know of it, so that a call asks once.
struct known_stream {
  cudaStream_t handle;
  bool capturing;
  unsigned long long id = 0; ///< unless capturing: the question would end the capture

  known_stream(cudaStream_t stream) : handle(stream), capturing(is_capturing(stream)) {
    if (!capturing) check(cudaStreamGetId(stream, &id));
  }
};

/// Not while the stream is being captured. Nor on the default stream, while a stream that it would wait for is.
inline bool may_wait(cudaStream_t stream) {
  cudaStreamCaptureStatus status{};
  const cudaError_t code = cudaStreamIsCapturing(stream, &status);
  if (code == cudaErrorStreamCaptureImplicit) {
    cudaGetLastError();
    return false;
  }
  check(code);
  return status == cudaStreamCaptureStatusNone;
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

inline cudaPointerAttributes pointer_attributes(std::uintptr_t address) {
  cudaPointerAttributes attributes{};
  check(cudaPointerGetAttributes(&attributes, reinterpret_cast<const void*>(address)));
  return attributes;
}

/// Admits device, managed, pinned and peer memory, and any host memory where the system lets the GPU use it.
inline void check_reachable(const char* function, const char* argument, const array_info& array, cudaStream_t stream) {
  const auto is_reachable = [&] {
    return reinterpret_cast<std::uintptr_t>(pointer_attributes(array.address).devicePointer) == array.address;
  };
  // Memory that a capture allocates is unknown to the query until the graph runs. Asking about the capture also gives
  // a new thread its context, so the query gets a second try.
  if (array.shape.size() == 0 || is_reachable() || is_capturing(stream) || is_reachable()) return;
  reject(function, argument + (" is at " + address_text(array.address)) +
                       ", which this GPU cannot reach; for host arrays use gpukit::streamed");
}

} // namespace detail
GPUKIT_END_NAMESPACE
