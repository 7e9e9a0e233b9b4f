// Copies tiles between memory and shared memory, and lets sources and targets work on them there.
#pragma once

#include <gpukit/detail/device/target.cuh>
#include <gpukit/detail/runtime/launch.cuh>
#include <gpukit/detail/shapes/tile_copy.cuh>

#include <cuda_pipeline_primitives.h>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// Kernels count shared memory by its own 32-bit addresses, which saves a conversion at each access.
__device__ inline int shared_start() {
  return opaque(static_cast<int>(__cvta_generic_to_shared(dynamic_shared_memory<char>())));
}

/// As global_pointer, for shared memory.
template <class T>
__device__ T* shared_pointer(int address) {
  return static_cast<T*>(__cvta_shared_to_generic(opaque(static_cast<unsigned>(address))));
}

/// Makes the accesses that a tile_copy asks for. Loads of 4 bytes and more go on in the background.
template <direction Way>
struct shared_mover {
  struct under_way {};

  template <int Bytes>
  __device__ auto start(width<Bytes>, index_t address, int offset) const {
    auto* const global = global_pointer<word_t<Bytes>>(address);
    auto* const shared = shared_pointer<word_t<Bytes>>(offset);
    if constexpr (Way == direction::in && Bytes >= 4) {
      __pipeline_memcpy_async(shared, global, Bytes);
      return under_way{};
    } else {
      return *(Way == direction::in ? global : shared);
    }
  }

  template <class Word>
  __device__ void finish(Word word, index_t address, int offset) const {
    *(Way == direction::in ? shared_pointer<Word>(offset) : global_pointer<Word>(address)) = word;
  }
  __device__ void finish(under_way, index_t, int) const {}

  template <int Bytes>
  __device__ void move(width<Bytes> bytes, index_t address, int offset) const {
    finish(start(bytes, address, offset), address, offset);
  }
};

/// Copies the first Count arrays of a source or a target, of which the first is operand `Operand`. The plan's room
/// starts at the address `shared`. The whole block calls it.
template <direction Way, int Operand, class Source, int Count = Source::traits.arrays, class Plan, class Place>
__device__ void copy_tile(const Plan& plan, const Place& tile, int threads, int shared) {
  constexpr int word = smaller(Source::traits.alignment, chunk_bytes);
#pragma unroll
  for (int operand = Operand; operand < Operand + Count; ++operand) {
    tile_copy<Way, word, Plan::rank, shared_mover<Way>>(plan.arrays[operand - lead_operand], tile, operand, shared, {})
        .run(threadIdx.x, threads);
  }
}

/// Waits until all of the block's copies into shared memory have arrived.
__device__ inline void await_tile() {
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
}

/// Brings in the arrays of a source, without those that it writes.
template <class Source, class Plan, class Place>
__device__ void receive_tile(const Plan& plan, const Place& tile, int threads, int shared) {
  constexpr int outputs = Source::traits.outputs;
  copy_tile<direction::in, lead_operand + outputs, Source, Source::traits.arrays - outputs>(plan, tile, threads,
                                                                                            shared);
  await_tile();
}

/// Sends out the arrays that a source writes, if any, once all threads are done with them.
template <class Source, class Plan, class Place>
__device__ void send_tile(const Plan& plan, const Place& tile, int threads, int shared) {
  if constexpr (Source::traits.outputs > 0) {
    __syncthreads();
    copy_tile<direction::out, lead_operand, Source, Source::traits.outputs>(plan, tile, threads, shared);
  }
}

/// The place of N elements of a tile. The offset that may be long is their index.
template <int N, class Offsets, class Step, bool Packs = false>
struct staged_cursor {
  static constexpr int size = N;
  static constexpr aligned alignment = aligned::staged;
  static constexpr bool is_flat = false;
  static constexpr bool packs = Packs; ///< whether elements are wanted as a vector, as reductions take them

  Offsets first;
  const Step& steps;

  [[nodiscard]] __device__ char* address(int operand) const {
    return shared_pointer<char>(first.shared[operand - lead_operand]);
  }
  /// Asking the pointer would make the compiler build a generic one.
  [[nodiscard]] __device__ unsigned low_bits(int operand, const char*) const {
    return first.shared[operand - lead_operand];
  }
  [[nodiscard]] __device__ index_t offset(int, int) const { return first.global; }
  [[nodiscard]] __device__ index_t step(int operand, int) const {
    return operand == index_operand ? steps.global : steps.shared[larger(operand - lead_operand, 0)];
  }
  [[nodiscard]] __device__ int distance(int operand, int i) const {
    return i == 0 ? 0 : steps.times[operand - lead_operand][i];
  }
};

} // namespace detail
GPUKIT_END_NAMESPACE
