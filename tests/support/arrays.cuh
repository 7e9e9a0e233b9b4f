// Arrays that exist only as descriptions, for the tests of plans.
#pragma once

#include <gpukit/detail/shapes/array_info.cuh>

#include <algorithm>

namespace test {

/// Row-major, unless strides are given.
inline gpukit::detail::array_info array_at(std::uintptr_t address, int element_bytes, int alignment,
                                           const gpukit::detail::shape& s,
                                           std::initializer_list<std::int64_t> strides = {}) {
  gpukit::detail::array_info array(address, element_bytes, alignment, s.rank);
  std::int64_t stride = element_bytes;
  for (int d = s.rank - 1; d >= 0; --d) {
    array.shape.extent[d] = s.extent[d];
    array.stride[d] = stride;
    stride *= s.extent[d];
  }
  std::copy(strides.begin(), strides.end(), array.stride);
  return array;
}

/// Of the element with this row-major index, in bytes.
inline std::int64_t offset_of(const gpukit::detail::array_info& array, std::int64_t index) {
  std::int64_t offset = 0;
  for (int d = array.shape.rank - 1; d >= 0; index /= array.shape.extent[d--]) {
    offset += index % array.shape.extent[d] * array.stride[d];
  }
  return offset;
}

} // namespace test
