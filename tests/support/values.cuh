// Seeded inputs, and the sizes at which kernels change their ways.
#pragma once

#include "gpu.cuh"

#include <gpukit/detail/core/numbers.cuh>

#include <cfloat>
#include <cmath>
#include <limits>
#include <random>
#include <type_traits>

namespace test {

using gpukit::detail::is_real;

/// Exact for every number type.
template <class T>
long double exactly(T x) {
  if constexpr (is_real<T> && sizeof(T) <= 2) {
    return static_cast<float>(x);
  } else {
    return x;
  }
}

template <class T>
T with_bits(std::uint64_t bits) {
  T x{};
  std::memcpy(static_cast<void*>(&x), &bits, sizeof(T));
  return x;
}

enum class data : std::uint8_t {
  spread,   ///< any bits for integers and structs; [-1, 1) for reals
  ties,     ///< a few values, with both zeros among the reals
  with_nan, ///< spread, with a few NaN of either sign among the reals
  infinite, ///< spread, with a few infinities where the type has them, all of one sign if the seed is even
  tiny,     ///< subnormals and zeros of both signs; small integers
  huge,     ///< near the type's limits, of both signs
  far,      ///< close together and far from zero
};

template <class T>
T random_real(std::uint64_t bits, std::uint64_t seed, data kind, bool is_rare) {
  constexpr std::uint64_t sign = std::uint64_t{1} << (8 * sizeof(T) - 1);
  constexpr double limits[] = {448, std::is_same_v<T, __half> ? 65504 : 3.38e38, FLT_MAX, DBL_MAX};
  const double spread = static_cast<double>(static_cast<std::int64_t>(bits)) * 0x1p-63;
  const double few[] = {-0.0, 0.0, seed % 2 == 0 ? 1.0 : -1.0};
  if (kind == data::ties) return static_cast<T>(few[bits % 3]);
  if (kind == data::tiny) return with_bits<T>((bits & sign) | (bits >> 8 & (sizeof(T) == 1 ? 3 : 127)));
  if (kind == data::huge) return static_cast<T>(spread * limits[__builtin_ctz(sizeof(T))]);
  if (kind == data::far) return static_cast<T>(spread + std::pow(10, sizeof(T) * 3 / 2 - 1));
  if (kind == data::with_nan && is_rare) return static_cast<T>(std::copysign(NAN, spread));
  if (kind == data::infinite && is_rare) {
    const double side = seed % 2 == 0 ? few[2] - static_cast<double>(seed % 4) : spread;
    if constexpr (std::is_same_v<T, __nv_fp8_e5m2>) return with_bits<T>(side < 0 ? 0xFC : 0x7C); // a cast saturates
    return static_cast<T>(std::copysign(INFINITY, side));
  }
  return static_cast<T>(spread);
}

template <class T>
T random_integer(std::uint64_t bits, data kind) {
  using limits = std::numeric_limits<T>;
  if (std::is_same_v<T, bool> || kind == data::ties) return static_cast<T>(bits % 2);
  if (kind == data::tiny) return static_cast<T>(bits % 7 - 3);
  if (kind == data::huge && bits >> 63 == 0) return static_cast<T>(limits::min() + static_cast<T>(bits % 3));
  return static_cast<T>(kind == data::huge || kind == data::far ? limits::max() - bits % 100 : bits);
}

template <class T>
host_array<T> random_values(std::int64_t size, std::uint64_t seed, data kind = data::spread) {
  std::mt19937_64 random(seed);
  host_array<T> values(size);
  const std::uint64_t rarity = seed % 3 == 0 ? 20 : size / 3 + 1;
  for (T& x : values) {
    const std::uint64_t bits = random();
    if constexpr (is_real<T>) {
      x = random_real<T>(bits, seed, kind, bits % rarity == 0);
    } else if constexpr (std::is_integral_v<T>) {
      x = random_integer<T>(bits, kind);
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
