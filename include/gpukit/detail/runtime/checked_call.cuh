// The checks that every algorithm makes before it launches. Only check_reachable needs a GPU, so it goes last.
#pragma once

#include <gpukit/detail/runtime/stream.cuh>
#include <gpukit/detail/shapes/overlap.cuh>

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
