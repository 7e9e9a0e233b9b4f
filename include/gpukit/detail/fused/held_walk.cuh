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

/// The place of a vector in memory, and of its copy.
template <class Plan>
struct held_cursor {
  static constexpr int size = Plan::vector_size;
  static constexpr aligned alignment = aligned::held;
  static constexpr bool is_flat = false;
  static constexpr bool packs = true;

  const Plan* plan;
  offsets<Plan::operands> first;
  int left; ///< vectors from this one to the end of the piece
  int shared;
  int slot;

  [[nodiscard]] __device__ index_t offset(int operand, int) const { return first.of[operand]; }
  [[nodiscard]] __device__ index_t step(int operand, int element_bytes) const {
    return Plan::is_index(operand) ? plan->steps.of[operand] : element_bytes;
  }

  [[nodiscard]] __device__ unsigned low_bits(int, const char* address) const {
    return reinterpret_cast<std::uintptr_t>(address);
  }

  template <int Operand, class T>
  __device__ vec<T, size> load(const char*) const {
    return load_vector<T, size>(copy<Operand, T>());
  }

  template <int Operand, class T>
  __device__ vec<T, size> load_broadcast(const char* address) const {
    const bool repeats = static_cast<int>(plan->steps.of[Operand]) == 0;
    // As one condition, it becomes a branch. As two, the common case would step through the gather's instructions.
    if (opaque(int{!repeats && is_wide<T, size>(address)}) != 0) return load_vector<T, size>(address);
    if (!repeats) return packed<T, size>(gather<T, size>(address, [](int i) { return i * sizeof(T); }));
    return make_vector<T, size>([&](int) { return *reinterpret_cast<const T*>(address); });
  }

  template <int Operand, class T>
  [[nodiscard]] __device__ char* copy() const {
    return shared_pointer<char>(shared + plan->held_at[Operand - lead_operand] + slot * vec<T, size>::bytes);
  }

  /// To the same thread's next vector.
  __device__ void advance() {
    first.advance(plan->vector_steps.of, 1);
    left -= plan->lanes;
    slot += plan->threads;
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
      for (held_cursor<Plan> at = *this; at.left > 0; at.advance(), address += at.plan->vector_steps.of[Operand])
        copy(at.template copy<Operand, T>());
    };
    if constexpr (vector::access_bytes >= 4) {
      if (is_wide<T, size>(address)) {
        for_each_vector([&](char* to) {
#pragma unroll
          for (int byte = 0; byte < vector::bytes; byte += vector::access_bytes)
            __pipeline_memcpy_async(to + byte, address + byte, vector::access_bytes);
        });
        return {};
      }
    }
    for_each_vector([&](char* to) { store_vector(to, load_or_gather<T, size>(address)); });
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
  int loose;

  /// `shared` is the address of the block's held vectors.
  __device__ held_walk(const Plan& plan, const offsets<Plan::operands>& row, const row_piece& piece, int shared)
      : vectors(piece.vectors), loose(piece.loose), plan_(plan), row_(row), begin_(piece.begin), head_(piece.head),
        shared_(shared) {}

  [[nodiscard]] __device__ int leading() const { return head_; }

  /// Precondition: it is one of this thread's.
  [[nodiscard]] __device__ held_cursor<Plan> vector(int i) const {
    const int slot = (i >> plan_.lane_bits) * plan_.threads + threadIdx.x;
    return {&plan_, plan_.along_row(row_, begin_ + head_ + i * Plan::vector_size), vectors - i, shared_, slot};
  }

  [[nodiscard]] __device__ strided_cursor<1, aligned::element, Plan::operands> element(int i) const {
    const int number = begin_ + (i < head_ ? i : i + vectors * Plan::vector_size);
    return {plan_.has_vectors ? plan_.along_row(row_, number) : plan_.elements(number, row_), {}};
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
  const Plan& plan_;
  offsets<Plan::operands> row_;
  int begin_;
  int head_;
  int shared_;
};

/// What is held needs no batches, and broadcasts come from the cache.
template <int Unroll, int Operand, class Source, class Plan, class Consume>
__device__ void for_each_in_walk(const Source& source, const held_walk<Plan>& walk, team_place me, Consume consume) {
  const auto take = [&](const auto& at) { consume(source.unpack(source.template fetch<Operand>(at)), at, 0); };
#pragma unroll 1
  for (int i = me.member; i < walk.loose; i += me.members) take(walk.element(i));
#pragma unroll 1
  for (auto at = walk.vector(me.member); at.left > 0; at.advance()) take(at);
}

} // namespace detail
GPUKIT_END_NAMESPACE
