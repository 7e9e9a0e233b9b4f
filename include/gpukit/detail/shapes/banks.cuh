// Shared memory serves one word from each bank at a time, so the accesses of a warp should spread over the banks.
#pragma once

#include <gpukit/detail/core/config.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

inline constexpr int banks = 32;
inline constexpr int bank_bytes = 4;

/// Which places along each axis the lanes of a warp have, relative to the first lane.
struct warp_pattern {
  struct entry {
    int axis;
    int extent;
    int step;
  };
  int size = 0;
  int lanes = 1;
  unsigned axes = 0; ///< a bit for each that the lanes differ along
  entry entries[6];

  /// Adds an axis outside the others.
  void push_back(int axis, int extent, int step = 1) {
    if (extent == 1 || lanes >= warp_size) return;
    entries[size++] = {axis, extent, step};
    lanes *= extent;
    axes |= 1U << axis;
  }

  /// The passes that shared memory needs for one access by each lane: the most words that any one bank is asked for.
  [[nodiscard]] int passes(const int* stride) const {
    int offsets[warp_size] = {0};
    int known = 1;
    for (int e = 0; e < size; ++e) {
      const int count = smaller(known * entries[e].extent, warp_size);
      for (int i = known; i < count; ++i) offsets[i] = offsets[i - known] + entries[e].step * stride[entries[e].axis];
      known = count;
    }
    int latest[banks];
    std::int8_t words[banks] = {0};
    int most = 0;
    for (int i = 0; i < known; ++i) {
      const int word = offsets[i] >> 2;
      const int bank = word & (banks - 1);
      if (words[bank] == 0 || latest[bank] != word) most = larger<int>(most, ++words[bank]);
      latest[bank] = word;
    }
    return most;
  }
};

/// Whether rows this far apart would start in only a few banks.
inline bool crowds_banks(int pitch) {
  constexpr int round = banks * bank_bytes;
  return pitch % (round / 2) == 0 || (pitch + bank_bytes) % round <= 2 * bank_bytes;
}

} // namespace detail
GPUKIT_END_NAMESPACE
