// Random arrays for races.
#pragma once

#include "race.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <algorithm>
#include <memory>
#include <type_traits>

namespace bench {

using device_memory = std::unique_ptr<char, gpukit::detail::destroy_with<cudaFree>>;

inline device_memory allocate(std::int64_t bytes) {
  void* memory = nullptr;
  gpukit::check(cudaMalloc(&memory, std::max<std::int64_t>(bytes, 1)));
  return device_memory(static_cast<char*>(memory));
}

template <class T>
inline constexpr bool is_real =
    std::is_floating_point_v<T> || std::is_same_v<T, __half> || std::is_same_v<T, __nv_bfloat16>;

/// Reals in [-1, 1); any bits for other types. The hash is SplitMix64's.
template <class T>
__global__ void randomize(T* data, std::int64_t size, std::uint64_t seed) {
  for (std::int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < size; i += std::int64_t{gridDim.x} * blockDim.x) {
    std::uint64_t bits = (i + (seed << 40)) * 0x9E3779B97F4A7C15;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EB;
    bits ^= bits >> 31;
    if constexpr (is_real<T>) {
      data[i] = static_cast<T>(static_cast<double>(static_cast<std::int64_t>(bits)) * 0x1p-63);
    } else if constexpr (std::is_same_v<T, bool>) {
      data[i] = (bits & 1) != 0;
    } else {
      data[i] = static_cast<T>(bits);
    }
  }
}

inline std::uint64_t next_seed() {
  static std::uint64_t seed = 0;
  return ++seed;
}

/// Enough random arrays of one size that calls which take them in turn find none of them in the L2 cache.
template <class T>
class pool {
public:
  static constexpr std::int64_t beyond_cache = 256 * MiB;

  /// Each array starts `offset` elements past a 256-byte boundary. There are as many as fit in `bytes`, or else one.
  explicit pool(std::int64_t size, int offset = 0, std::int64_t bytes = beyond_cache)
      : offset_(offset), pitch_((size + offset + 255) / 256 * 256),
        count_(std::max<std::int64_t>(bytes / (pitch_ * sizeof(T)), 1)),
        memory_(allocate(count_ * pitch_ * sizeof(T))) {
    using unit = std::conditional_t<is_real<T> || std::is_integral_v<T>, T, unsigned char>;
    randomize<<<2048, 256, 0, stream()>>>(reinterpret_cast<unit*>(memory_.get()),
                                          count_ * pitch_ * sizeof(T) / sizeof(unit), next_seed());
  }

  T* operator[](int call) const { return reinterpret_cast<T*>(memory_.get()) + call % count_ * pitch_ + offset_; }

private:
  int offset_;
  std::int64_t pitch_;
  std::int64_t count_;
  device_memory memory_;
};

template <class T>
T download(const T* address) {
  T value;
  gpukit::check(cudaMemcpyAsync(&value, address, sizeof(T), cudaMemcpyDefault, stream()));
  gpukit::check(cudaStreamSynchronize(stream()));
  return value;
}

template <class T>
std::string type_text() {
  if (std::is_same_v<T, bool>) return "bool";
  if (std::is_same_v<T, __nv_bfloat16>) return "bf16";
  const char* integer = std::is_signed_v<T> ? "i" : "u";
  // With operator+, GCC 12 warns of an overlap that is not there.
  return std::string(is_real<T> ? "f" : integer).append(std::to_string(8 * sizeof(T)));
}

} // namespace bench
