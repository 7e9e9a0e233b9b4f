// How a concat's arrays are shared out. Each array is cut into pages, at least one, and pages are numbered through all
// arrays, so that a tiny array counts for the work that it causes. With pages of 4 and a guide for every second page:
//
//     array    0        1    2                 Page 3 is between the guides 1 and 2,
//     sizes    6        0    9                 so in array 1 or 2.
//     pages    0  1     2    3  4  5
//     guides   0        1       2      2
#pragma once

#include <gpukit/detail/core/config.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

inline constexpr int page_elements = 1024;

struct array_start {
  index_t element;
  index_t page;
};

/// It points to the host's tables or to the GPU's.
struct page_map {
  const array_start* starts; ///< of each array, and then the end
  const int* guides;         ///< the array of every 2^guide_bits-th page, and then the last array
  int guide_bits;
  index_t pages;

  [[nodiscard]] __host__ __device__ int array_of(index_t page) const {
    int low = guides[page >> guide_bits];
    int high = guides[(page >> guide_bits) + 1];
    while (low < high) {
      const int middle = (low + high + 1) / 2;
      if (starts[middle].page <= page) {
        low = middle;
      } else {
        high = middle - 1;
      }
    }
    return low;
  }
};

} // namespace detail
GPUKIT_END_NAMESPACE
