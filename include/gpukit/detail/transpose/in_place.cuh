// The launches of a transpose in place.
#pragma once

#include <gpukit/detail/transpose/in_place_kernels.cuh>
#include <gpukit/detail/transpose/permute.cuh>

GPUKIT_BEGIN_NAMESPACE
namespace detail {

/// False if tiles of such elements do not fit in shared memory.
template <class Policy, int Alignment>
bool swap_square(const array_info& matrix, cudaStream_t stream) {
  constexpr int order[] = {1, 0};
  constexpr int rank = move_rank(2);
  const word_move move = plan_move(matrix, matrix, order);
  const array_info arrays[] = {words_of(move, writing, rank), words_of(move, reading, rank)};
  const auto axes = merged(axes_of<3>(arrays[0].shape, arrays, 2, false));
  if (axes.rank > 2 && axes.axes[2].extent > chunk_bytes) return false; // a tile would cut the elements

  tile_request request = transform_policy<Policy>::request;
  const int usual = static_cast<int>(floor_power_of_two(std::sqrt(tuning::tile_bytes / 2 / matrix.element_bytes)));
  request.most_bytes = INT32_MAX; // the planner would shrink one side alone
  for (int side = request.input_run > 0 ? smaller(request.input_run, request.output_run) : usual; side > 0; side /= 2) {
    request.input_run = request.output_run = side;
    tiled_plan<2, rank> plan;
    if (!tiled_planner<2, rank>(axes, arrays, 1, request).plan(plan)) return false;
    const int shift = plan.shared_bytes - plan.arrays[1].shared;
    if (plan.shared_bytes + shift > most_shared_bytes) continue;
    const tile_pairs pairs(plan.grid.rank > 0 ? plan.grid.tiles_along[0].value() : 1);
    with_word<Alignment>(move.word_bytes, [&](auto word) {
      using words = array_source<decltype(word), rank, false>;
      constexpr int threads = transform_policy<Policy>::request.threads;
      launch<transpose_square_kernel<threads, words, decltype(plan)>>(
          {pairs.count(), threads, plan.shared_bytes + shift}, stream, plan, words(arrays[0]), pairs, shift);
    });
    return true;
  }
  return false;
}

/// Memory that is allocated and freed in stream order.
class GPUKIT_HIDDEN stream_memory {
public:
  stream_memory(index_t bytes, cudaStream_t stream) : stream_(stream) {
    const cudaError_t code = bytes > 0 ? cudaMallocAsync(&memory_, bytes, stream) : cudaSuccess;
    if (code == cudaSuccess) return;
    fail(code, "gpukit::transpose_in_place: this matrix borrows " + std::to_string(bytes) +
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
    for (const in_place_copy& copy : copies)
      launch_move<Policy, Alignment, 2>(copy.as_move(matrix.element_bytes), stream);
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
