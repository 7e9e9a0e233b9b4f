// A source yields vectors, each N neighbouring elements, to elementwise and reduction kernels alike. It has:
//
//   traits                  what a launch must know of it at compile time
//   shape()                 its extents
//   for_each_leaf(visit)    calls visit on each array_source and broadcast_source inside it
//   fetch<Operand>(cursor)  starts the loads of one vector; its first array is that operand of the walk
//   unpack(fetched)         the vector's elements, as something with operator[]
//
// Fetching and unpacking are apart so that a thread can start several loads before it waits for one.
#pragma once

#include <gpukit/detail/core/convert.cuh>
#include <gpukit/detail/device/vector.cuh>
#include <gpukit/detail/shapes/flat_walk.cuh>

#include <cuda/std/utility>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

struct source_traits {
  int rank = 0;
  int arrays = 0;
  int bytes = 0;   ///< read for each element
  int largest = 1; ///< the largest element of an array
  int grain = 1;   ///< the widest access that divides an element of an array
  bool contiguous = true;
  bool uses_indices = false;
  int leaves = arrays; ///< arrays and broadcasts

  constexpr source_traits operator+(const source_traits& other) const {
    return {larger(rank, other.rank),           arrays + other.arrays,      bytes + other.bytes,
            larger(largest, other.largest),     larger(grain, other.grain), contiguous && other.contiguous,
            uses_indices || other.uses_indices, leaves + other.leaves};
  }

  /// Elements in a vector: as few as make full accesses in the array with the widest grain.
  [[nodiscard]] constexpr int vector_size() const {
    int size = widest_access / grain;
    while (size > 1 && size * largest > tuning::most_vector_bytes) size /= 2;
    return size;
  }

  /// How many vectors of `size` a thread must fetch at once to have this many bytes on their way.
  [[nodiscard]] constexpr int unroll_for(int bytes_in_flight, int size) const {
    if (bytes == 0) return tuning::unroll_without_loads;
    return smaller(larger(bytes_in_flight / (size * bytes), 1), tuning::most_unroll);
  }

  /// How many elements of a strip a thread fetches at once. Each takes at least a register of every array.
  [[nodiscard]] __host__ __device__ constexpr int strip_unroll() const {
    return larger<int>(tuning::strip_registers / ceil_power_of_two(larger(arrays, bytes / 4)), 1);
  }
};

/// The type of a source's elements. It is not a member, because the host cannot name what a __device__ lambda gives,
/// and a transform need not ask.
template <class Source>
struct element_of {
  using type = typename Source::element;
};
template <class Source>
using element_t = typename element_of<Source>::type;

template <class T, int N>
struct loose_elements {
  T values[N];
  __device__ const T& operator[](int i) const { return values[i]; }
};

template <class T, int... Each>
__device__ loose_elements<T, sizeof...(Each)> gather(const char* address, index_t step,
                                                     cuda::std::integer_sequence<int, Each...>) {
  const auto next = [&](int) -> const T& { return *reinterpret_cast<const T*>((address += step) - step); };
  return {{next(Each)...}};
}

/// What a T is loaded as. Masks from other libraries hold any byte, but compilers count on a bool being 0 or 1.
template <class T>
using stored_as = cuda::std::conditional_t<cuda::std::is_same_v<T, bool>, std::uint8_t, T>;

/// Loaded elements as T. For bool, any byte but 0 becomes 1.
template <class T, template <class, int> class Elements, int N>
__device__ auto from_stored(const Elements<stored_as<T>, N>& elements) {
  if constexpr (cuda::std::is_same_v<T, bool>) {
    auto bytes = packed<std::uint8_t, N>(elements);
#pragma unroll
    for (auto& word : bytes.words) word = (((word & 0x7F7F7F7FU) + 0x7F7F7F7FU) | word) >> 7 & 0x01010101U;
    return from_bits<vec<bool, N>>(bytes);
  } else {
    return elements;
  }
}

template <class T, int Rank, bool Contiguous>
struct array_source {
  using element = T;
  using stored = stored_as<T>;
  static constexpr source_traits traits{Rank, 1, sizeof(T), sizeof(T), access_dividing(sizeof(T)), Contiguous};

  char* data;
  cuda::std::array<index_t, Rank> extent{};
  cuda::std::array<index_t, Rank> stride{};

  explicit array_source(const array_info& array) : data(reinterpret_cast<char*>(array.address)) {
    for (int d = 0; d < Rank; ++d) {
      extent[d] = array.shape.extent[d];
      stride[d] = array.stride[d];
    }
  }

  [[nodiscard]] array_info describe() const {
    array_info array(reinterpret_cast<std::uintptr_t>(data), sizeof(T), alignof(T), Rank);
    for (int d = 0; d < Rank; ++d) {
      array.shape.extent[d] = extent[d];
      array.stride[d] = stride[d];
    }
    return array;
  }

  [[nodiscard]] detail::shape shape() const { return describe().shape; }

  template <class Visit>
  void for_each_leaf(Visit&& visit) {
    visit(*this);
  }

  template <int Operand, class Cursor>
  __device__ auto fetch(const Cursor& at) const {
    constexpr int n = Cursor::size;
    const char* address = data + at.offset(Operand, sizeof(T));
    [[maybe_unused]] const index_t step = at.step(Operand, sizeof(T));
    [[maybe_unused]] constexpr cuda::std::make_integer_sequence<int, n> each;
    if constexpr (Cursor::alignment == aligned::element) {
      return gather<stored>(address, step, each);
    } else if constexpr (Cursor::alignment == aligned::lead && Operand == lead_operand) {
      return load_vector<stored, n>(address);
    } else if constexpr (Cursor::alignment == aligned::nowhere) {
      return load_by_words<stored, n>(address);
    } else {
      if (step == sizeof(T)) return shifted_vector<stored, n>::load(address);
      return shifted_vector<stored, n>{packed<stored, n>(gather<stored>(address, step, each)), {}, 0};
    }
  }

  template <class Fetched>
  __device__ auto unpack(const Fetched& fetched) const {
    return from_stored<T>(fetched);
  }
  template <int N>
  __device__ vec<T, N> unpack(const shifted_vector<stored, N>& fetched) const {
    return from_stored<T>(fetched.align());
  }
};

/// Any input argument as a source.
template <class Input>
auto as_source(Input&& input) {
  if constexpr (is_source<cuda::std::remove_cvref_t<Input>>) {
    return input;
  } else {
    const auto v = as_view(input);
    using view_type = decltype(v);
    constexpr bool contiguous = cuda::std::is_same_v<typename view_type::layout_type, cuda::std::layout_right>;
    return array_source<typename view_type::value_type, view_type::rank(), contiguous>(detail::describe(v));
  }
}

template <class Input>
using source_t = decltype(as_source(cuda::std::declval<Input>()));

/// Any output argument as the source that describes it.
template <class Output>
auto as_output(Output&& out) {
  static_assert(!cuda::std::is_const_v<typename decltype(as_view(out))::element_type>,
                "gpukit cannot write to an array of const elements");
  return as_source(as_view(out));
}

template <class Source, class Cursor>
__device__ auto read_element(const Source& source, const Cursor& at) {
  return source.unpack(source.template fetch<lead_operand>(at))[0];
}

} // namespace detail
GPUKIT_END_NAMESPACE
