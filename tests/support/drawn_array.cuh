// An array of any layout on the GPU, with a copy on the host.
#pragma once

#include "draws.cuh"

#include <gpukit/detail/runtime/launch.cuh>

namespace test {

/// Copies elements between their positions in `spread` and their row-major places in `packed`.
template <class = void> // which lets a header define it
__global__ void copy_elements(char* spread, char* packed, const std::int64_t* positions, std::int64_t count, int bytes,
                              bool packs) {
  gpukit::detail::wait_for_previous_kernel();
  for (std::int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < count * bytes; i += gridDim.x * blockDim.x) {
    char& in_place = spread[positions[i / bytes] * bytes + i % bytes];
    (packs ? packed[i] : in_place) = packs ? in_place : packed[i];
  }
}

/// Its allocation is exactly its span under the sanitizers, and the gaps are never written. So memcheck or initcheck
/// sees any read outside the view.
template <class T, int Rank = drawn_rank>
class drawn_array : guarded_bytes {
public:
  drawn_array(const layout<Rank>& shape, dice& d)
      : guarded_bytes(shape.span() * sizeof(T), shape.offset * sizeof(T), true), where(shape),
        memory(d.values<T>(shape.span())), uploaded_(memory) {
    if constexpr (std::is_same_v<T, bool>) { // masks from other libraries hold any byte for true
      for (bool& x : uploaded_) reinterpret_cast<std::uint8_t&>(x) *= 1 + d.below(255);
    }
    if (is_sanitized()) {
      copy_on_gpu(device_array<T>(where.pick_from(uploaded_)), false);
    } else {
      upload(uploaded_.data());
    }
  }

  drawn_array(const list<Rank>& extents, dice& d, use purpose = use::input)
      : drawn_array(layout<Rank>(extents, d, purpose), d) {}

  [[nodiscard]] T* data() const { return static_cast<T*>(start()); }
  [[nodiscard]] auto view() const {
    return gpukit::strided<Rank>(data() + where.first(), where.extents, where.strides);
  }

  /// As a view whose type says that it is contiguous, which takes other kernels.
  [[nodiscard]] auto contiguous_view() const {
    return cuda::std::apply([&](auto... extents) { return gpukit::view(data(), extents...); }, where.extents);
  }

  /// What it held at first, in row-major order.
  [[nodiscard]] host_array<T> values() const { return where.pick_from(memory); }

  /// What it holds now. Fails the test if anything outside the view has changed.
  [[nodiscard]] host_array<T> read() const {
    if (is_sanitized()) {
      const device_array<T> packed(where.size());
      copy_on_gpu(packed, true);
      return packed.to_host();
    }
    host_array<T> now(memory.size());
    download(now.data(), 0, now.size() * sizeof(T));
    auto elements = where.pick_from(now);
    for (const std::int64_t at : where.positions())
      std::memcpy(static_cast<void*>(&now[at]), &uploaded_[at], sizeof(T));
    REQUIRE((now == uploaded_ && guards_intact()));
    return elements;
  }

  layout<Rank> where;
  host_array<T> memory; ///< the whole span, at first

private:
  void copy_on_gpu(const device_array<T>& packed, bool packs) const {
    const device_array<std::int64_t> positions(where.positions());
    gpukit::check(cudaDeviceSynchronize());
    gpukit::detail::launch<copy_elements<>>({8, 256}, cudaStream_t{}, reinterpret_cast<char*>(data()),
                                            reinterpret_cast<char*>(packed.data()), positions.data(), where.size(),
                                            int{sizeof(T)}, packs);
    gpukit::check(cudaDeviceSynchronize());
  }

  host_array<T> uploaded_;
};

/// Requires is_right(i) for each i below `count`, in one assertion that shows the first i for which it is not.
template <class IsRight>
void require_each(std::int64_t count, IsRight is_right) {
  std::int64_t first_wrong = 0;
  while (first_wrong < count && is_right(first_wrong)) ++first_wrong;
  REQUIRE(first_wrong == count);
}

} // namespace test
