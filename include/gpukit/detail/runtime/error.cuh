// How a failed CUDA call is reported.
#pragma once

#include <gpukit/detail/core/config.cuh>

#include <stdexcept>
#include <string>

namespace gpukit {

/// A failed CUDA call.
class cuda_error : public std::runtime_error {
public:
  GPUKIT_RARE cuda_error(cudaError_t code, const std::string& where)
      : std::runtime_error(where + ": " + cudaGetErrorName(code) + ": " + cudaGetErrorString(code)), code_(code) {}

  [[nodiscard]] cudaError_t code() const noexcept { return code_; }

private:
  cudaError_t code_;
};

} // namespace gpukit

GPUKIT_BEGIN_NAMESPACE
namespace detail {

[[noreturn]] GPUKIT_RARE inline void fail(cudaError_t code, const std::string& where) {
  cudaGetLastError(); // the exception reports it; left pending, it would fail some later, unrelated check
  report(cuda_error(code, where));
}

[[noreturn]] GPUKIT_RARE inline void fail(cudaError_t code, const char* file, int line) {
  fail(code, std::string(file) + ":" + std::to_string(line));
}

} // namespace detail

/// Throws cuda_error, naming the caller's file and line, unless the code is cudaSuccess.
inline void check(cudaError_t code, const char* file = __builtin_FILE(), int line = __builtin_LINE()) {
  if (code != cudaSuccess) detail::fail(code, file, line);
}

GPUKIT_END_NAMESPACE
