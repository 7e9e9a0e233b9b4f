// A source yields vectors to transforms and reductions alike. It has:
//
//   traits                  what a launch must know of it at compile time
//   shape()                 its extents
//   for_each_leaf(visit)    calls visit on each array, broadcast and concat inside it
//   fetch<Operand>(cursor)  starts the loads of one vector; its first array is that operand of the walk
//   unpack(fetched)         the vector's elements, as something with operator[]
//
// Fetching and unpacking are apart so that a thread can start several loads before it waits for one. Broadcasts are
// the last operands of a walk, since they would lead it badly, so fetch passes on a second number for them.
#pragma once

#include <gpukit/detail/core/convert.cuh>
#include <gpukit/detail/device/vector.cuh>
#include <gpukit/detail/shapes/flat_walk.cuh>

#include <cuda/std/utility>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

struct source_traits {
  int rank = 0;
  int arrays = 0;  ///< broadcasts among them
  int bytes = 0;   ///< read for each element
  int largest = 1; ///< the largest element of an array
  int grain = 1;   ///< the widest access that divides an element of an array
  bool contiguous = true;
  bool uses_indices = false;
  int broadcasts = 0;
  int alignment = widest_access; ///< the least of any array
  int concats = 0;
  int outputs = 0; ///< the first of the arrays, which a with_target writes

  constexpr source_traits operator+(const source_traits& other) const {
    return {larger(rank, other.rank),
            arrays + other.arrays,
            bytes + other.bytes,
            larger(largest, other.largest),
            larger(grain, other.grain),
            contiguous && other.contiguous,
            uses_indices || other.uses_indices,
            broadcasts + other.broadcasts,
            smaller(alignment, other.alignment),
            concats + other.concats};
  }

  [[nodiscard]] __host__ __device__ constexpr int full_arrays() const { return arrays - broadcasts; }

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

template <class Value, int... Each>
__device__ auto evaluate(Value value, cuda::std::integer_sequence<int, Each...>) {
  return loose_elements<cuda::std::remove_cvref_t<decltype(value(0))>, sizeof...(Each)>{{value(Each)...}};
}

/// value(0) to value(N - 1), each computed once.
template <int N, class Value>
__device__ auto evaluate(Value value) {
  return evaluate(value, cuda::std::make_integer_sequence<int, N>{});
}

/// N elements, of which number i lies distance(i) bytes after the first.
template <class T, int N, class Distance>
__device__ loose_elements<T, N> gather(const char* first, Distance distance) {
  return evaluate<N>([&](int i) -> const T& { return *reinterpret_cast<const T*>(first + distance(i)); });
}

/// The distances of a cursor's elements in an array of T.
template <int Operand, class T, class Cursor>
__device__ auto distances(const Cursor& at) {
  if constexpr (Cursor::alignment == aligned::staged) {
    return [&](int i) { return at.distance(Operand, i); };
  } else {
    return [step = at.step(Operand, sizeof(T))](int i) { return i * step; };
  }
}

/// N elements that are `step` bytes apart, by wide accesses if they happen to be aligned neighbours.
template <class T, int N>
__device__ vec<T, N> load_or_gather(const char* address, index_t step = sizeof(T)) {
  return step == sizeof(T) && is_wide<T, N>(address)
             ? load_vector<T, N>(address)
             : packed<T, N>(gather<T, N>(address, [=](int i) { return i * step; }));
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
  static constexpr source_traits traits{Rank,       1,     sizeof(T), sizeof(T), access_dividing(sizeof(T)),
                                        Contiguous, false, 0,         alignof(T)};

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

  [[nodiscard]] detail::shape shape() const { return detail::shape(extent); }

  template <class Visit>
  void for_each_leaf(Visit&& visit) {
    visit(*this);
  }

  /// Shifting takes twice the registers of gathering, and only repays them for narrow elements or in a flat walk.
  static constexpr bool shifts_when_strided = alignof(T) < 4;

  template <int Operand, class Cursor>
  [[nodiscard]] __device__ char* address(const Cursor& at) const {
    if constexpr (Cursor::alignment == aligned::staged) {
      return at.address(Operand);
    } else {
      return data + at.offset(Operand, sizeof(T));
    }
  }

  template <int Operand, int Broadcast = 0, class Cursor>
  __device__ auto fetch(const Cursor& at) const {
    constexpr int n = Cursor::size;
    const char* first = address<Operand>(at);
    [[maybe_unused]] const auto singly = [&] { return gather<stored, n>(first, distances<Operand, T>(at)); };
    if constexpr (Cursor::alignment == aligned::staged) {
      if constexpr (Cursor::packs && n > 1) {
        if (at.step(Operand, sizeof(T)) == sizeof(T))
          return shifted_vector<stored, n>::load(first, at.low_bits(Operand, first)).align();
        return packed<stored, n>(singly());
      } else {
        return singly();
      }
    } else if constexpr (Cursor::alignment == aligned::held) {
      return at.template load<Operand, stored>(first);
    } else if constexpr (Cursor::alignment == aligned::element) {
      return singly();
    } else if constexpr (Cursor::alignment == aligned::lead && Operand == lead_operand) {
      return load_vector<stored, n>(first);
    } else if constexpr (Cursor::alignment == aligned::within) {
      if constexpr (Cursor::is_flat && Operand == lead_operand && alignof(T) >= traits.grain) {
        return load_vector<stored, n>(first);
      } else {
        return load_or_gather<stored, n>(first, at.step(Operand, sizeof(T)));
      }
    } else if constexpr (Cursor::alignment == aligned::nowhere) {
      return load_by_words<stored, n>(first);
    } else if constexpr (Cursor::is_flat || shifts_when_strided) {
      return shifted_vector<stored, n>::load(first);
    } else {
      return load_or_gather<stored, n>(first);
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

template <class Source>
struct source_type : cuda::std::type_identity<Source> {};

/// Any input argument as a source.
template <class Input>
auto as_source(Input&& input) {
  if constexpr (is_source<cuda::std::remove_cvref_t<Input>>) {
    return typename source_type<cuda::std::remove_cvref_t<Input>>::type(input);
  } else {
    const auto v = as_view(input);
    using view_type = decltype(v);
    constexpr bool contiguous = cuda::std::is_same_v<typename view_type::layout_type, cuda::std::layout_right>;
    return array_source<typename view_type::value_type, view_type::rank(), contiguous>(detail::describe(v));
  }
}

template <class Input>
using source_t = decltype(as_source(cuda::std::declval<Input>()));

template <class Source, class Cursor>
__device__ auto read_element(const Source& source, const Cursor& at) {
  return source.unpack(source.template fetch<lead_operand>(at))[0];
}

} // namespace detail
GPUKIT_END_NAMESPACE
