// A source with every kind of leaf, and the elements that it must give.
#pragma once

#include "drawn_array.cuh"

#include <gpukit/sources.cuh>

namespace test {

struct scramble {
  __host__ __device__ short operator()(bool flag, short x, std::uint8_t byte, std::int64_t index) const {
    return static_cast<short>((flag ? x + byte : x - byte) ^ index);
  }
};

inline list<> with_unit_axes(list<> extents, dice& d) {
  for (std::int64_t& extent : extents) extent = d.one_in(2) ? 1 : extent;
  return extents;
}

/// As NumPy broadcasts it.
inline layout<> stretched(layout<> values, const list<>& extents) {
  for (int axis = 0; axis < drawn_rank; ++axis) values.strides[axis] *= values.extents[axis] == 1 ? 0 : 1;
  values.extents = extents;
  return values;
}

class drawn_source {
public:
  drawn_source(const list<>& extents, dice& d)
      : shorts_(extents, d), bytes_(d.one_in(2) ? shorts_.where : layout<>(extents, d, use::input), d),
        flags_(with_unit_axes(extents, d), d) {}

  /// The broadcast comes first, where it is the most trouble.
  [[nodiscard]] auto source() const {
    const auto indices = cuda::std::apply([](auto... n) { return gpukit::indices(n...); }, shorts_.where.extents);
    return gpukit::map(gpukit::zip(gpukit::broadcast(flags_.view(), indices), shorts_.view(), bytes_.view(), indices),
                       scramble{});
  }

  /// In row-major order.
  [[nodiscard]] host_array<short> values() const {
    auto all = shorts_.values();
    const auto bytes = bytes_.values();
    const auto flags = stretched(flags_.where, shorts_.where.extents).pick_from(flags_.memory);
    for (std::int64_t i = 0; i < all.size(); ++i) all[i] = scramble{}(flags[i], all[i], bytes[i], i);
    return all;
  }

  [[nodiscard]] std::string text() const {
    return shorts_.where.text() + " and " + bytes_.where.text() + " with flags " + flags_.where.text();
  }

private:
  drawn_array<short> shorts_;
  drawn_array<std::uint8_t> bytes_;
  drawn_array<bool> flags_;
};

} // namespace test
