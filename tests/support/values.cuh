// Seeded inputs, and the sizes at which kernels change their ways.
#pragma once

#include "gpu.cuh"

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include <limits>
#include <random>
#include <type_traits>

namespace test {

template <class T>
inline constexpr bool is_real =
    std::is_floating_point_v<T> || std::is_same_v<T, __half> || std::is_same_v<T, __nv_bfloat16>;

/// Exact for every number type.
template <class T>
long double exactly(T x) {
  if constexpr (is_real<T> && sizeof(T) == 2) {
    return static_cast<float>(x);
  } else {
    return x;
  }
}

enum class data : std::uint8_t {
  spread,   ///< any bits for integers and structs; [-1, 1) for reals
  ties,     ///< a few values, with both zeros among the reals
  with_nan, ///< spread, with a few NaN of either sign among the reals
};

template <class T>
host_array<T> random_values(std::int64_t size, std::uint64_t seed, data kind = data::spread) {
  std::mt19937_64 random(seed);
  host_array<T> values(size);
  for (T& x : values) {
    const std::uint64_t bits = random();
    if constexpr (is_real<T>) {
      const double few[] = {-0.0, 0.0, seed % 2 == 0 ? 1.0 : -1.0};
      const double nan = std::numeric_limits<double>::quiet_NaN();
      double value =
          kind == data::ties ? few[bits % 3] : static_cast<double>(static_cast<std::int64_t>(bits)) * 0x1p-63;
      if (kind == data::with_nan && bits % (size / 3 + 1) == 0) value = value < 0 ? -nan : nan;
      x = static_cast<T>(value);
    } else if constexpr (std::is_integral_v<T>) {
      x = static_cast<T>(std::is_same_v<T, bool> || kind == data::ties ? bits % 2 : bits);
    } else {
      for (std::size_t i = 0; i < sizeof(T); ++i) reinterpret_cast<unsigned char*>(&x)[i] = random();
    }
  }
  return values;
}

/// Either side of a tile, a warp's and a block's batch, and one that takes many blocks.
inline std::vector<std::int64_t> edge_sizes(std::int64_t element_bytes) {
  std::vector<std::int64_t> sizes{1, 2, 3, 901};
  for (const std::int64_t bytes : {16, 64, 512, 2048, 4096, 8192, 32768, 65536}) {
    for (const int off : {-1, 0, 1}) sizes.push_back(std::max<std::int64_t>(bytes / element_bytes + off, 1));
  }
  sizes.erase(std::remove_if(sizes.begin(), sizes.end(), [](auto) { return skips_this_case(); }), sizes.end());
  sizes.push_back((1 << 20) / element_bytes + 7);
  return sizes;
}

/// An element of any size and alignment.
template <int Bytes, int Alignment = Bytes>
struct alignas(Alignment) blob {
  unsigned char bytes[Bytes];
};

/// x -> scale * x + shift, modulo 2^32: composing these is associative, and any change of order shows.
struct affine {
  unsigned scale;
  unsigned shift;
};

struct then {
  __host__ __device__ affine operator()(affine first, affine second) const {
    return {first.scale * second.scale, first.shift * second.scale + second.shift};
  }
};

inline host_array<affine> random_affines(std::int64_t size, std::uint64_t seed) {
  host_array<affine> maps = random_values<affine>(size, seed);
  for (affine& map : maps) map.scale |= 1; // even scales would soon forget the start
  return maps;
}

} // namespace test
