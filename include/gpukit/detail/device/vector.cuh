// A vector is N neighbouring elements in one thread's registers, moved by the widest accesses that their size allows.
#pragma once

#include <gpukit/detail/core/bits.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// A value's bytes, as the widest words up to 32 bits that divide it.
template <class T>
struct words_of_element {
  static constexpr int bytes_each = smaller(access_dividing(sizeof(T)), 4);
  static constexpr int count = sizeof(T) / bytes_each;
  word_t<bytes_each> at[count];
};

/// Narrow elements stay packed in their words, so packed instructions can take several at once.
template <class T, int N>
struct vec {
  static constexpr int size = N;
  static constexpr int bytes = N * sizeof(T);
  static constexpr int access_bytes = access_dividing(bytes);
  static constexpr int word_bytes = smaller(access_bytes, 4);
  static constexpr int word_count = bytes / word_bytes;

  word_t<word_bytes> words[word_count];

  __device__ T operator[](int i) const {
    words_of_element<T> element;
#pragma unroll
    for (int p = 0; p < words_of_element<T>::count; ++p) {
      const int byte = i * sizeof(T) + p * words_of_element<T>::bytes_each;
      element.at[p] = words[byte / word_bytes] >> byte % word_bytes * 8;
    }
    return from_bits<T>(element);
  }
};

/// The vector of element(0), ..., element(N - 1).
template <class T, int N, class Element>
__device__ vec<T, N> make_vector(Element element) {
  constexpr int word_bytes = vec<T, N>::word_bytes;
  vec<T, N> result{};
#pragma unroll
  for (int i = 0; i < N; ++i) {
    const auto bits = from_bits<words_of_element<T>>(static_cast<T>(element(i)));
#pragma unroll
    for (int p = 0; p < words_of_element<T>::count; ++p) {
      const int byte = i * sizeof(T) + p * words_of_element<T>::bytes_each;
      result.words[byte / word_bytes] |= static_cast<unsigned>(bits.at[p]) << byte % word_bytes * 8;
    }
  }
  return result;
}

/// Drops the first element and appends one. A loop that is not unrolled gets through a vector this way.
template <class T, int N>
__device__ vec<T, N> shifted_in(const vec<T, N>& values, const T& last) {
  return make_vector<T, N>([&](int i) { return i + 1 < N ? values[(i + 1) % N] : last; });
}

/// Anything with operator[] as a vector; a vector stays as it is.
template <class T, int N, class Elements>
__device__ vec<T, N> packed(const Elements& elements) {
  if constexpr (cuda::std::is_same_v<Elements, vec<T, N>>) {
    return elements;
  } else {
    return make_vector<T, N>([&](int i) { return elements[i]; });
  }
}

/// N elements that are `step` apart in the numbering of the array, starting at index `first`.
template <int N, class Elements>
struct indexed_vector {
  static constexpr int size = N;

  Elements elements;
  index_t first;
  index_t step;

  __device__ auto operator[](int i) const { return elements[i]; }
  [[nodiscard]] __device__ index_t index(int i) const { return first + i * step; }
};

template <int N, class Elements>
__device__ indexed_vector<N, Elements> with_indices(const Elements& elements, index_t first, index_t step) {
  return {elements, first, step};
}

/// A vector as it moves to and from memory.
template <class Vector, int Width = Vector::access_bytes>
struct accesses {
  static constexpr int count = Vector::bytes / Width;
  using word = word_t<Width>;
  word at[count];
};

/// Whether a vector at this address can move by its widest accesses.
template <class T, int N>
__device__ bool is_wide(const void* address) {
  return reinterpret_cast<std::uintptr_t>(address) % vec<T, N>::access_bytes == 0;
}

/// Precondition: the address is a multiple of Width.
template <class T, int N, int Width = vec<T, N>::access_bytes>
__device__ vec<T, N> load_vector(const void* address) {
  using wide = accesses<vec<T, N>, Width>;
  wide loaded;
#pragma unroll
  for (int i = 0; i < wide::count; ++i) loaded.at[i] = static_cast<const typename wide::word*>(address)[i];
  return from_bits<vec<T, N>>(loaded);
}

/// Precondition: the address is a multiple of vec<T, N>::access_bytes.
template <class T, int N>
__device__ void store_vector(void* address, const vec<T, N>& values) {
  using wide = accesses<vec<T, N>>;
  const auto stored = from_bits<wide>(values);
#pragma unroll
  for (int i = 0; i < wide::count; ++i) static_cast<typename wide::word*>(address)[i] = stored.at[i];
}

/// Asks for the line at a global address to be brought into the L2 cache.
__device__ inline void prefetch([[maybe_unused]] const void* address) {
#ifdef __CUDA_ARCH__
  asm volatile("prefetch.L2 [%0];" ::"l"(address));
#endif
}

/// How a result is stored. A type with padding specialises this, because a partly written sector costs a read.
template <class T>
struct result_store {
  __device__ void operator()(T* out, const T& result) const { *out = result; }
};

/// A vector at any address, as the aligned accesses that cover it. Loading and shifting are two steps, so that a
/// thread can start all its loads before it waits for the first.
///
///     memory   |  access  |  access  |
///     vector       [ N elements ]
///              <--> shift
template <class T, int N>
struct shifted_vector {
  using aligned = vec<T, N>;
  static constexpr int width = aligned::access_bytes;

  aligned first;
  word_t<width> next;
  int shift;

  /// Reads up to width - 1 bytes on either side of a vector that is not aligned.
  __device__ static shifted_vector load(const void* address) {
    return load(address, reinterpret_cast<std::uintptr_t>(address));
  }

  __device__ static shifted_vector load(const void* address, unsigned low_bits) {
    const int shift = alignof(T) >= width ? 0 : static_cast<int>(low_bits % width);
    const char* start = static_cast<const char*>(address) - shift;
    shifted_vector loaded{load_vector<T, N>(start), {}, shift};
    if (shift != 0) loaded.next = *reinterpret_cast<const word_t<width>*>(start + aligned::bytes);
    return loaded;
  }

  [[nodiscard]] __device__ aligned align() const {
    if (shift == 0) return first;
    constexpr int word_bytes = aligned::word_bytes;
    constexpr int count = aligned::word_count + width / word_bytes;
    const auto extra = from_bits<vec<word_t<word_bytes>, width / word_bytes>>(next);
    unsigned words[count];
#pragma unroll
    for (int i = 0; i < count; ++i) {
      words[i] = i < aligned::word_count ? first.words[i] : extra.words[i - aligned::word_count];
    }
    // Whole words move by selects: an index known only at run time would put the array in local memory.
#pragma unroll
    for (int step = width / 8; step > 0; step /= 2) {
#pragma unroll
      for (int i = 0; i < count; ++i) {
        if (i + step < count) words[i] = (shift & 4 * step) != 0 ? words[i + step] : words[i];
      }
    }
    const int bits = alignof(T) >= 4 ? 0 : shift % 4 * 8;
    aligned result;
#pragma unroll
    for (int i = 0; i < aligned::word_count; ++i) {
      result.words[i] =
          word_bytes == 4 ? __funnelshift_r(words[i], words[i + 1], bits) : (words[i] | words[i + 1] << 16) >> bits;
    }
    return result;
  }
};

/// The compiler cannot tell that a pointer made from an integer is to global memory, and would use slower accesses.
/// If it can follow the integer through a tile's loops, nvcc 13.0 never finishes compiling them.
template <class T>
__device__ T* global_pointer(std::uintptr_t address) {
  return static_cast<T*>(__cvta_global_to_generic(opaque(address)));
}

/// A vector at any address in global memory, read by words, which takes fewer registers than a shifted_vector. It reads
/// the whole of each word that the vector touches.
template <class T, int N>
__device__ vec<T, N> load_by_words(const void* address) {
  constexpr int word_bytes = vec<T, N>::word_bytes;
  if constexpr (alignof(T) >= word_bytes || word_bytes < 4) {
    return load_vector<T, N, smaller<int>(alignof(T), vec<T, N>::access_bytes)>(address);
  } else {
    const auto bytes = reinterpret_cast<std::uintptr_t>(address);
    const auto* words = global_pointer<const unsigned>(bytes / 4 * 4);
    vec<T, N> loaded;
    constexpr int count = vec<T, N>::word_count;
    const unsigned last = bytes % 4 != 0 ? words[count] : 0;
#pragma unroll
    for (int i = 0; i < count; ++i)
      loaded.words[i] = __funnelshift_r(words[i], i + 1 < count ? words[i + 1] : last, bytes * 8);
    return loaded;
  }
}

} // namespace detail
GPUKIT_END_NAMESPACE
