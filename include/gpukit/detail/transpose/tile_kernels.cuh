// The kernel that moves words through shared-memory tiles.
#pragma once

#include <gpukit/detail/device/vector.cuh>
#include <gpukit/detail/runtime/launch.cuh>
#include <gpukit/detail/transpose/tile_map.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

inline constexpr int tile_loads_in_flight = 4;

/// One tile on its way through shared memory. A team of Threads lists its runs, then takes their pieces in turn.
template <class Word, int Threads>
class staged_tile {
public:
  __device__ staged_tile(const tile_plan& plan, const tile_place& place, char* shared, int thread)
      : plan_(plan), place_(place), thread_(thread), data_(shared),
        outputs_(reinterpret_cast<output_run*>(shared + plan.data_bytes)),
        inputs_(reinterpret_cast<input_run*>(outputs_ + plan.output_runs)) {}

  /// The whole block must call this. All of the block's loads end before any of its stores.
  __device__ void move() const {
    list_inputs();
    const bool has_edges = __syncthreads_or(list_outputs()) != 0;
    load_pieces();
    load_edges();
    __syncthreads();
    store<1>(has_edges);
  }

private:
  static constexpr int word_bytes = sizeof(Word);
  static constexpr int piece_words = piece_bytes / word_bytes;
  using cell = word_t<cell_bytes(word_bytes)>;
  static constexpr int piece_cells = piece_bytes / sizeof(cell);

  template <class T>
  [[nodiscard]] __device__ T& shared(int offset) const {
    return *reinterpret_cast<T*>(data_ + plan_.layout.swizzled(offset));
  }

  __device__ void list_inputs() const {
#pragma unroll 1
    for (int run = thread_; run < place_.in.runs; run += Threads) {
      inputs_[run] = plan_.input(place_, plan_.input_line(place_, run), word_bytes);
    }
  }

  /// Returns whether any of this thread's runs begins or ends within a piece.
  [[nodiscard]] __device__ bool list_outputs() const {
    bool has_edges = false;
#pragma unroll 1
    for (int run = Threads - 1 - thread_; run < place_.out.runs; run += Threads) { // warps with fewer inputs first
      const output_run output = plan_.output(place_, run, word_bytes);
      outputs_[run] = output;
      has_edges = has_edges || (output.lead | (output.end - output.begin)) % piece_words != 0;
    }
    return has_edges;
  }

  /// Each run is shifted to the start of its row, so that shared memory has one layout for any alignment.
  __device__ void load_pieces() const {
    const int count = place_.in.runs * plan_.in.pieces.value();
    for (int first = thread_; first < count; first += tile_loads_in_flight * Threads) {
      struct {
        vec<cell, piece_cells> cells;
        cell next;
        int row; ///< with the skew in its two low bits, which saves a register
        int byte;
        int end;
      } loads[tile_loads_in_flight];
#pragma unroll
      for (int i = 0; i < tile_loads_in_flight; ++i) {
        auto& load = loads[i];
        const auto [run, piece] = plan_.in.pieces.divide(smaller(first + i * Threads, count - 1));
        const input_run input = inputs_[run];
        load.byte = input.first + piece * piece_bytes;
        load.end = first + i * Threads < count ? input.end : 0;
        const int skew = word_bytes < 4 ? static_cast<int>(input.address % 4) : 0;
        load.row = opaque(run * plan_.layout.pitch + skew);
        const auto* address = global_pointer<const vec<cell, piece_cells>>(input.address - skew) + piece;
        const bool wanted = larger(load.byte, 0) < load.end;
        if (wanted) load.cells = load_vector<cell, piece_cells>(address);
        if (wanted && skew > 0) load.next = *reinterpret_cast<const cell*>(address + 1);
      }
#pragma unroll
      for (const auto& load : loads) {
#pragma unroll
        for (int c = 0; c < piece_cells; ++c) {
          cell value = load.cells[c];
          if constexpr (word_bytes < 4) {
            value = __funnelshift_r(value, c + 1 < piece_cells ? load.cells[c + 1] : load.next, 8 * load.row);
          }
          const int byte = load.byte + c * sizeof(cell);
          const int offset = opaque(plan_.layout.swizzled((word_bytes < 4 ? load.row & -4 : load.row) + byte));
          if (static_cast<unsigned>(byte) < static_cast<unsigned>(load.end))
            *reinterpret_cast<cell*>(data_ + offset) = value;
        }
      }
    }
  }

  /// The ends of runs whose pieces would reach outside the view.
  __device__ void load_edges() const {
#pragma unroll 1
    for (int run = Threads - 1 - thread_; run < place_.in.runs; run += Threads) { // warps with fewer pieces first
      const input_run input = inputs_[run];
      load_words(run, input.address - input.first, 0, smaller(input.first, input.end));
      load_words(run, input.address - input.first, input.end, place_.in.run_bytes);
    }
  }

  /// The bytes [first, last) of a run.
  __device__ void load_words(int run, std::uintptr_t start, int first, int last) const {
    constexpr int together = smaller(piece_words, 4);
#pragma unroll 1
    for (; first < last; first += together * word_bytes) {
      Word words[together];
#pragma unroll
      for (int i = 0; i < together; ++i) {
        if (first + i * word_bytes < last) words[i] = global_pointer<Word>(start + first)[i];
      }
#pragma unroll
      for (int i = 0; i < together; ++i) {
        if (first + i * word_bytes < last) shared<Word>(run * plan_.layout.pitch + first + i * word_bytes) = words[i];
      }
    }
  }

  /// Each level costs instructions for every word, so the common counts have code of their own.
  template <int Levels>
  __device__ void store(bool has_edges) const {
    if constexpr (Levels < tile_layout::max_levels) {
      if (plan_.layout.levels > Levels) return store<(Levels < 4 ? Levels + 1 : tile_layout::max_levels)>(has_edges);
    }
    store_pieces<Levels>();
    if (has_edges) store_edges<Levels>();
  }

  template <int Levels>
  __device__ void store_pieces() const {
    const int count = place_.out.runs * plan_.out.pieces.value();
#pragma unroll 1
    for (int index = thread_; index < count; index += Threads) {
      const auto [run, piece] = plan_.out.pieces.divide(index);
      const output_run output = outputs_[run];
      const int first = output.begin - output.lead + piece * piece_words;
      if (first < output.begin || first + piece_words > output.end) continue;
      store_vector(global_pointer<uint4>(output.sector) + piece, make_vector<Word, piece_words>([&](int i) {
                     return shared<Word>(plan_.layout.template offset<Levels>(output.column, first + i));
                   }));
    }
  }

  /// A thread for each word of the first and the last piece of each run, which it stores if that piece is not whole.
  template <int Levels>
  __device__ void store_edges() const {
#pragma unroll 1
    for (unsigned index = thread_; index < 2 * piece_words * place_.out.runs; index += Threads) {
      const output_run output = outputs_[index / (2 * piece_words)];
      const int sector = output.begin - output.lead;
      const int edge = index / piece_words % 2 == 0 ? output.lead : output.end - sector;
      const int word = (edge & -piece_words) + index % piece_words;
      if (edge % piece_words == 0 || word < output.lead || sector + word >= output.end) continue;
      global_pointer<Word>(output.sector)[word] =
          shared<Word>(plan_.layout.template offset<Levels>(output.column, sector + word));
    }
  }

  const tile_plan& plan_;
  tile_place place_;
  int thread_;
  char* data_;
  output_run* outputs_;
  input_run* inputs_;
};

template <class Word, int Threads>
GPUKIT_HIDDEN __global__ void __launch_bounds__(Threads, blocks_making(1280, Threads))
    transpose_kernel(const __grid_constant__ tile_plan plan) {
  wait_for_previous_kernel();
  staged_tile<Word, Threads>(plan, plan.place(blockIdx.x), dynamic_shared_memory<char>(), threadIdx.x).move();
}

} // namespace detail
GPUKIT_END_NAMESPACE
