// The checks of one array, or of two, that need no GPU.
#pragma once

#include <gpukit/detail/shapes/overlap.cuh>

#include <cstdio>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

GPUKIT_RARE inline std::string address_text(std::uintptr_t address) {
  char text[24];
  std::snprintf(text, sizeof text, "%#llx", static_cast<unsigned long long>(address));
  return text;
}

GPUKIT_RARE inline std::string strides_text(const array_info& array) {
  return "byte strides " + list_text(array.stride, array.shape.rank) + " for shape " + to_string(array.shape);
}

/// What is wrong with an array's extents, strides or pointer, to follow its name; or nothing. An empty array may have
/// any pointer.
inline std::string find_fault(const array_info& array) {
  if (const char* fault = find_fault(array.shape, array.element_bytes)) return fault + to_string(array.shape);
  if (array.shape.size() == 0) return {};
  if (array.address == 0) return " is a null pointer, with shape " + to_string(array.shape);
  if ((array.address & (array.alignment - 1)) != 0) {
    return " is at " + address_text(array.address) + ", which is not aligned to " + std::to_string(array.alignment) +
           " bytes";
  }
  if (array.has_overflowing_strides()) return " has strides that overflow: " + strides_text(array);
  return {};
}

inline void check_shape(const char* function, const char* argument, const shape& given, const shape& expected) {
  if (given == expected) return;
  reject(function, argument + (" has shape " + to_string(given)) + ", but " + to_string(expected) + " is expected");
}

} // namespace detail
GPUKIT_END_NAMESPACE
