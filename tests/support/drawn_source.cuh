// A source with every kind of leaf, and the elements that it must give.
#pragma once

#include "drawn_array.cuh"

#include <gpukit/sources.cuh>

namespace test {

struct scramble {
  __host__ __device__ short operator()(short x, std::uint8_t byte, bool flag, std::int64_t index) const {
    return static_cast<short>((flag ? x + byte : x - byte) ^ index);
  }
};

class drawn_source {
public:
  drawn_source(const list<>& extents, dice& d)
      : shorts_(extents, d), bytes_(d.one_in(2) ? shorts_.where : layout<>(extents, d, use::input), d),
        axis_(static_cast<int>(d.below(drawn_rank))), flags_(list<1>{extents[axis_]}, d) {}

  [[nodiscard]] auto source() const {
    const auto indices = cuda::std::apply([](auto... n) { return gpukit::indices(n...); }, shorts_.where.extents);
    const auto flags = gpukit::broadcast(flags_.view(), indices, axis_);
    return gpukit::map(gpukit::zip(shorts_.view(), bytes_.view(), flags, indices), scramble{});
  }

  /// In row-major order.
  [[nodiscard]] host_array<short> values() const {
    auto all = shorts_.values();
    const auto bytes = bytes_.values();
    const auto flags = flags_.values();
    const std::int64_t repeats = layout<>(shorts_.where.extents, 0).strides[axis_];
    for (std::int64_t i = 0; i < all.size(); ++i) {
      all[i] = scramble{}(all[i], bytes[i], flags[i / repeats % flags.size()], i);
    }
    return all;
  }

  [[nodiscard]] std::string text() const {
    return shorts_.where.text() + " and " + bytes_.where.text() + ", broadcast along " + std::to_string(axis_);
  }

private:
  drawn_array<short> shorts_;
  drawn_array<std::uint8_t> bytes_;
  int axis_;
  drawn_array<bool, 1> flags_;
};

} // namespace test
