// Races one transform over arrays of any layouts, after a plain kernel has checked it.
#pragma once

#include "layout.cuh"

#include <gpukit/elementwise.cuh>

namespace bench {

/// An array of a race. A broadcast has unit axes wherever it repeats.
template <class T, bool Repeats = false>
struct operand {
  layout where;
  T* data = nullptr;

  [[nodiscard]] std::int64_t bytes() const { return where.bytes(sizeof(T)); }
  [[nodiscard]] operand at(T* allocation) const { return {where, allocation}; }
  [[nodiscard]] __device__ T element(std::int64_t i, const layout& like) const {
    return data[where.position(i, like.extents)];
  }

  template <class Like>
  [[nodiscard]] auto source(const Like& like) const {
    if constexpr (Repeats) {
      return gpukit::broadcast(where.of(data), like);
    } else {
      return where.of(data);
    }
  }
};

template <class T>
using repeated = operand<T, true>;

/// Compares every 61st element, which meets every place in a tile.
template <class F, class Out, class... In>
__global__ void find_wrong(F f, Out out, int* wrong, In... in) {
  const std::int64_t i = (std::int64_t{blockIdx.x} * blockDim.x + threadIdx.x) * 61;
  if (i >= out.where.size()) return;
  const auto actual = out.element(i, out.where);
  const decltype(actual) expected = f(in.element(i, out.where)...);
  for (std::size_t b = 0; b < sizeof actual; ++b) {
    if (reinterpret_cast<const char*>(&actual)[b] != reinterpret_cast<const char*>(&expected)[b]) *wrong = 1;
  }
}

template <class F, class Out, class... In>
void require_transformed(F f, const Out& out, const In&... in) {
  static const device_memory flag = allocate(sizeof(int));
  int* wrong = reinterpret_cast<int*>(flag.get());
  gpukit::check(cudaMemsetAsync(wrong, 0, sizeof(int), stream()));
  find_wrong<<<out.where.size() / 61 / 256 + 1, 256, 0, stream()>>>(f, out, wrong, in...);
  require(download(wrong) == 0);
}

/// An operand with its memory.
template <class T, bool Repeats>
struct allocated {
  layout where;
  pool<T> memory;

  explicit allocated(const operand<T, Repeats>& array)
      : where(array.where), memory(where.span, 0, Repeats ? 0 : pool<T>::beyond_cache) {}
  operand<T, Repeats> operator[](int call) const { return {where, memory[call]}; }
};

template <class F, class Out, class... In>
void run_transform(const race& r, F f, const Out& out, const In&... in) {
  const auto ours = [&](int call) {
    const auto target = out.where.of(out.memory[call]);
    gpukit::transform(gpukit::zip(in[call].source(target)...), target, f, stream());
  };
  ours(0);
  require_transformed(f, out[0], in[0]...);
  r.run({{"gpukit", ours}});
}

/// The output is contiguous, and has the first input's shape.
template <class Out, class F, class First, class... In>
void race_transform(const std::string& name, F f, First first, In... in) {
  const operand<Out> out{layout(first.where.shape())};
  add_race(name + " " + first.where.text(), clock::stream, ceiling::copy,
           ((out.bytes() + first.bytes()) + ... + in.bytes()),
           [=](const race& r) { run_transform(r, f, allocated(out), allocated(first), allocated(in)...); });
}

} // namespace bench
