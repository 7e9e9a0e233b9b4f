// The walk of a piece of a row, whose vectors are held in shared memory. Lanes take the vectors in turn, and each
// thread has a column of slots for its own, so no barrier comes between copying and reading them:
//
//     vector   0 1 2 3 4 5 6 7 8 9      For the second team of 4 lanes, in a block of 256 threads.
//     slot     4 5 6 7 260 261 ...
#pragma once

#include <gpukit/detail/device/batches.cuh>
#include <gpukit/detail/device/staging.cuh>
#include <gpukit/detail/fused/rows_plan.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// A vector at any address. Only an inner one, which has a whole vector on each side, may be read beyond its ends.
template <class T, int N>
__device__ shifted_vector<T, N> load_anywhere(const char* address, bool is_inner) {
  if (is_inner || is_wide<T, N>(address)) return shifted_vector<T, N>::load(address);
  return {packed<T, N>(gather<T, N>(address, [](int i) { return i * sizeof(T); })), {}, 0};
}

/// The place of a vector in memory, and of its copy.
template <class Plan>
struct held_cursor {
  static constexpr int size = Plan::vector_size;
  static constexpr aligned alignment = aligned::held;
  static constexpr bool is_flat = false;
  static constexpr bool packs = true;

  const Plan* plan;
  offsets<Plan::operands> piece;
  int head;
  int number; ///< in the piece
  int vectors;
  int shared;
  int slot;

  [[nodiscard]] __device__ index_t offset(int operand, int) const {
    const index_t step = plan->steps.of[operand]; // in an array it is small, which saves a long multiplication
    return piece.of[operand] +
           (is_index(operand) ? step : static_cast<unsigned>(step)) * static_cast<unsigned>(head + number * size);
  }
  [[nodiscard]] __device__ index_t step(int operand, int element_bytes) const {
    return is_index(operand) ? plan->steps.of[operand] : element_bytes;
  }

  [[nodiscard]] __device__ unsigned low_bits(int, const char* address) const {
    return reinterpret_cast<std::uintptr_t>(address);
  }

  template <int Operand, class T>
  __device__ vec<T, size> load(const char*) const {
    return load_vector<T, size>(copy<Operand, T>());
  }

  template <int Operand, class T>
  __device__ shifted_vector<T, size> load_broadcast(const char* address) const {
    if (static_cast<int>(plan->steps.of[Operand]) != 0) return load_anywhere<T, size>(address, is_inner());
    return {make_vector<T, size>([&](int) { return *reinterpret_cast<const T*>(address); }), {}, 0};
  }

  template <int Operand, class T>
  [[nodiscard]] __device__ char* copy() const {
    return shared_pointer<char>(shared + plan->held_at[Operand - lead_operand] + slot * vec<T, size>::bytes);
  }

  [[nodiscard]] __device__ bool is_inner() const { return number > 0 && number + 1 < vectors; }

  /// To the same thread's next vector.
  __device__ void advance() {
    number += 1 << plan->lane_bits;
    slot += plan->threads;
  }

private:
  __device__ static constexpr bool is_index(int operand) {
    return operand == index_operand || operand == Plan::problem::reduced_index_operand;
  }
};

/// A fetch at this cursor copies all of a thread's vectors of each array, from this one on.
template <class Plan>
struct copying_cursor : held_cursor<Plan> {
  using held_cursor<Plan>::size;

  template <int Operand, class T>
  __device__ vec<T, size> load(const char* address) const {
    using vector = vec<T, size>;
    const auto for_each_vector = [&](auto copy) {
#pragma unroll 1
      for (held_cursor<Plan> at = *this; at.vectors > at.number;
           at.advance(), address += vector::bytes << at.plan->lane_bits)
        copy(at.template copy<Operand, T>(), at.is_inner());
    };
    if constexpr (vector::access_bytes >= 4) {
      if (is_wide<T, size>(address)) {
        for_each_vector([&](char* to, bool) {
#pragma unroll
          for (int byte = 0; byte < vector::bytes; byte += vector::access_bytes)
            __pipeline_memcpy_async(to + byte, address + byte, vector::access_bytes);
        });
        return {};
      }
    }
    for_each_vector(
        [&](char* to, bool is_inner) { store_vector(to, load_anywhere<T, size>(address, is_inner).align()); });
    return {};
  }

  template <int Operand, class T>
  __device__ vec<T, size> load_broadcast(const char*) const {
    return {};
  }
};

template <class Plan>
class held_walk {
public:
  static constexpr int loose_unroll = 1;

  int vectors;
  index_t loose;

  /// `shared` is the address of the block's held vectors.
  __device__ held_walk(const Plan& plan, const offsets<Plan::operands>& row, const row_piece& piece, int shared)
      : vectors(piece.vectors), loose(piece.loose), first_{&plan, row, piece.head, 0, piece.vectors, shared, 0},
        counted_from_(plan.has_vectors ? 0 : piece.begin) {
    first_.piece.advance(plan.steps.of, piece.begin);
  }

  [[nodiscard]] __device__ index_t leading() const { return first_.head; }

  /// Precondition: it is one of this thread's.
  [[nodiscard]] __device__ held_cursor<Plan> vector(int i) const {
    held_cursor<Plan> at = first_;
    at.number = i;
    at.slot = (i >> first_.plan->lane_bits) * first_.plan->threads + threadIdx.x;
    return at;
  }

  [[nodiscard]] __device__ strided_cursor<1, aligned::element, Plan::operands> element(index_t i) const {
    return {
        first_.plan->elements(counted_from_ + (i < first_.head ? i : i + vectors * Plan::vector_size), first_.piece),
        {}};
  }

  /// Copies this thread's vectors, all in flight at once, and waits for them.
  template <class Source>
  __device__ void hold(const Source& source, team_place me) const {
    // A fetch visits each array with its operand number, and this cursor turns each visit into a copy.
    source.template fetch<lead_operand>(copying_cursor<Plan>{vector(me.member)});
    __pipeline_commit();
    __pipeline_wait_prior(0);
  }

private:
  held_cursor<Plan> first_;
  index_t counted_from_; ///< where there are no steps to lead to the piece
};

/// What is held needs no batches. But a broadcast comes from the cache, so each vector is fetched during the one
/// before.
template <int Unroll, int Operand, class Source, class Plan, class Consume>
__device__ void for_each_in_walk(const Source& source, const held_walk<Plan>& walk, team_place me, Consume consume) {
  const auto fetch = [&](const auto& at) { return source.template fetch<Operand>(at); };
#pragma unroll 1
  for (index_t i = me.member; i < walk.loose; i += me.members)
    consume(source.unpack(fetch(walk.element(i))), walk.element(i), 0);

  auto next = walk.vector(me.member);
  uninitialized<decltype(fetch(next))> fetched;
  if (walk.vectors > next.number) copy_into(&fetched, fetch(next));
#pragma unroll 1
  while (walk.vectors > next.number) {
    const auto at = next;
    const auto elements = source.unpack(fetched.value);
    next.advance();
    if (walk.vectors > next.number) copy_into(&fetched, fetch(next));
    consume(elements, at, 0);
  }
}

} // namespace detail
GPUKIT_END_NAMESPACE
