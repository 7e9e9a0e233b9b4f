// From a checked request to its launches.
#pragma once

#include <gpukit/detail/transform/direct.cuh>
#include <gpukit/detail/transpose/in_place_kernels.cuh>
#include <gpukit/detail/transpose/tile_planner.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

template <class Policy>
struct tiling {
  static_assert(cuda::std::is_same_v<Policy, automatic>,
                "the first template argument of a gpukit transpose must be a gpukit::tile_policy");

  static constexpr int threads = 256;

  /// Small arrays get small tiles, so that every SM has some.
  static tile_request request(index_t bytes) {
    return {static_cast<int>(std::clamp<index_t>(ceil_power_of_two(bytes / 512), 4 << 10, 16 << 10))};
  }
};

template <int Rows, int Cols, int Threads>
struct tiling<tile_policy<Rows, Cols, Threads>> {
  static constexpr int threads = Threads;
  static tile_request request(index_t) { return {32 << 10, {Cols, Rows}}; }
};

/// The time that all tiles of narrow words take, in the time to find one word. The weights are fitted to an H100.
inline double narrow_cost(const tile_plan& plan, index_t bytes, int threads) {
  const int batch = threads * tile_loads_in_flight;
  const index_t loads = ceil_div(plan.input_runs * plan.in.pieces.value(), batch) * batch;
  const int words = plan.output_runs * plan.out.pieces.value() * piece_bytes / plan.word_bytes;
  const index_t each = 20000 + 18 * loads + 40 * plan.input_runs + words * plan.layout.levels;
  const bool crowds_cache = plan.shared_bytes > 37500; // five blocks then leave L1 too little for their loads
  return static_cast<double>(each) * plan.tiles + (crowds_cache ? 0.7 * static_cast<double>(bytes) : 0);
}

/// Narrow words are short of instructions, so for a large array of them it pays to compare sizes of tile.
template <class Policy>
std::optional<tile_plan> plan_tiles(const word_move& move) {
  const index_t bytes = move.axes.size() * move.word_bytes;
  std::optional<tile_plan> best = tile_planner(move, tiling<Policy>::request(bytes)).plan();
  if (!cuda::std::is_same_v<Policy, automatic> || move.word_bytes >= 4 || bytes < 16 << 20) return best;
  const auto cost = [&](const auto& plan) {
    return plan ? narrow_cost(*plan, bytes, tiling<Policy>::threads) : INFINITY;
  };
  for (const int kibibytes : {20, 24, 28, 32, 38}) {
    if (const auto plan = tile_planner(move, {kibibytes << 10}).plan(); cost(plan) < cost(best)) best = plan;
  }
  return best;
}

/// Calls `work` with a word of that size. Sizes below the elements' alignment cannot occur and are not compiled.
template <int Least, class Work>
void with_word(int word_bytes, const Work& work) {
  if constexpr (Least < widest_access) {
    if (word_bytes > Least) return with_word<2 * Least>(word_bytes, work);
  }
  work(word_t<smaller(Least, widest_access)>{});
}

template <class Policy, int Alignment>
void run_move(const word_move& move, cudaStream_t stream) {
  constexpr int threads = tiling<Policy>::threads;
  const std::optional<tile_plan> plan = plan_tiles<Policy>(move);
  with_word<Alignment>(move.word_bytes, [&](auto word) {
    using Word = decltype(word);
    if (plan) {
      launch<transpose_kernel<Word, threads>>({plan->tiles, threads, plan->shared_bytes}, stream, *plan);
    } else {
      using array = array_source<Word, max_move_rank, false>;
      launch_direct<automatic>(array(words_of(move, writing)), array(words_of(move, reading)), stream);
    }
  });
}

/// False if two tiles of such elements do not fit in shared memory.
template <class Policy, int Alignment>
bool swap_square(const array_info& matrix, cudaStream_t stream) {
  constexpr int team = (tiling<Policy>::threads + 1) / 2;
  constexpr int order[] = {1, 0};
  tile_request request = tiling<Policy>::request(matrix.span_bytes());
  int side = smaller(request.step[reading], request.step[writing]);
  if (side == 0) side = ceil_power_of_two(std::sqrt(request.bytes / matrix.element_bytes) + 1) / 2;
  side = larger(side, 1);
  request.step[reading] = request.step[writing] = side;
  request.in_place = true;
  const word_move move = plan_move(matrix, matrix, order);
  const std::optional<tile_plan> plan = tile_planner(move, request).plan();
  if (!plan) return false;
  const tile_pairs pairs(plan->in.tiles.value());
  with_word<Alignment>(move.word_bytes, [&](auto word) {
    launch<transpose_square_kernel<decltype(word), team>>({pairs.count(), 2 * team, 2 * plan->shared_bytes}, stream,
                                                          *plan, pairs);
  });
  return true;
}

/// Memory that is allocated and freed in stream order.
class GPUKIT_HIDDEN stream_memory {
public:
  stream_memory(index_t bytes, cudaStream_t stream) : stream_(stream) {
    const cudaError_t code = bytes > 0 ? cudaMallocAsync(&memory_, bytes, stream) : cudaSuccess;
    if (code == cudaSuccess) return;
    fail(code, "gpukit::transpose_in_place: a rectangle borrows " + std::to_string(bytes) +
                   " bytes from a memory pool" +
                   (code == cudaErrorNotSupported ? ", and this GPU has none: use gpukit::transpose" : ""));
  }
  ~stream_memory() {
    if (memory_ != nullptr) cudaFreeAsync(memory_, stream_);
  }
  stream_memory(const stream_memory&) = delete;
  stream_memory& operator=(const stream_memory&) = delete;

  [[nodiscard]] std::uintptr_t address() const { return reinterpret_cast<std::uintptr_t>(memory_); }

private:
  outside_capture allowed_;
  void* memory_ = nullptr;
  cudaStream_t stream_;
};

template <class Policy, int Alignment>
void run_in_place(const array_info& matrix, index_t scratch_budget, cudaStream_t stream) {
  const index_t rows = matrix.shape.extent[0];
  const index_t cols = matrix.shape.extent[1];
  if (rows <= 1 || cols <= 1) return;
  if (rows == cols && swap_square<Policy, Alignment>(matrix, stream)) return;

  const in_place_plan plan(matrix.address, rows, cols, matrix.element_bytes, scratch_budget);
  const stream_memory scratch(plan.scratch_bytes(), stream);
  if (plan.bytes_to_clear() > 0) clear(reinterpret_cast<void*>(scratch.address()), plan.bytes_to_clear(), stream);
  const in_place_steps steps = plan.steps(scratch.address());
  const auto run_copies = [&](const std::vector<in_place_copy>& copies) {
    for (const in_place_copy& copy : copies) run_move<Policy, Alignment>(copy.as_move(matrix.element_bytes), stream);
  };
  run_copies(steps.before);
  if (const block_cycles& cycles = steps.cycles; cycles.blocks() > 1) {
    const int word_bytes = access_dividing(cycles.block_bytes | static_cast<index_t>(cycles.matrix));
    with_word<Alignment>(word_bytes, [&](auto word) {
      constexpr int threads = 256;
      launch<follow_cycles_kernel<decltype(word)>>({ceil_div(cycles.block_bytes / word_bytes, threads), threads},
                                                   stream, cycles);
    });
  }
  run_copies(steps.after);
}

} // namespace detail
GPUKIT_END_NAMESPACE
