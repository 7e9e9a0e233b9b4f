// What GPUKIT_NVTX and GPUKIT_DEBUG_SYNC add to a call. Without them, all of this compiles to nothing.
#pragma once

#include <gpukit/detail/runtime/stream.cuh>

#ifdef GPUKIT_NVTX
#include <nvtx3/nvToolsExt.h>
#endif

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Lasts for one call of a public function.
class GPUKIT_HIDDEN traced_call {
public:
  explicit traced_call([[maybe_unused]] const char* function) {
#ifdef GPUKIT_DEBUG_SYNC
    current() = function;
#endif
#ifdef GPUKIT_NVTX
    nvtxRangePushA((std::string("gpukit::") + function).c_str());
#endif
  }

#ifdef GPUKIT_NVTX
  ~traced_call() { nvtxRangePop(); }
#endif
  traced_call(const traced_call&) = delete;
  traced_call& operator=(const traced_call&) = delete;

  /// Waits for the stream, so that a fault is reported as `when` the call.
  static void check_stream([[maybe_unused]] cudaStream_t stream, [[maybe_unused]] const char* when) {
#ifdef GPUKIT_DEBUG_SYNC
    cudaStreamCaptureStatus status{};
    cudaError_t code = cudaStreamIsCapturing(stream, &status);
    if (code == cudaSuccess && status == cudaStreamCaptureStatusNone) {
      const outside_capture allowed;
      code = cudaStreamSynchronize(stream);
    }
    if (code != cudaSuccess) report(cuda_error(code, when + std::string(" gpukit::") + current()));
#endif
  }

private:
  static const char*& current() {
    thread_local const char* function = "streamed"; // whose worker threads launch outside any call of their own
    return function;
  }
};

} // namespace detail
GPUKIT_END_NAMESPACE
