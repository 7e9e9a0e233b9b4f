// Where an array's elements lie, in terms that a plain kernel can check gpukit by.
#pragma once

#include "draw.cuh"
#include "pool.cuh"

#include <gpukit/view.cuh>

#include <numeric>

namespace bench {

/// Unit axes at the end bring every shape to one rank, so that one type of view serves all.
struct layout {
  static constexpr int most_axes = 6;
  using list = cuda::std::array<std::int64_t, most_axes>;

  int rank;
  list extents{1, 1, 1, 1, 1, 1};
  list strides{};
  std::int64_t first = 0; ///< where in the allocation the first element is
  std::int64_t span = 1;  ///< the elements of the allocation

  /// `order` has the axes from the outermost in memory to the innermost, after each row of which comes a gap.
  explicit layout(const std::vector<std::int64_t>& shape, std::vector<int> order = {}, std::int64_t gap = 0)
      : rank(static_cast<int>(shape.size())) {
    for (int d = static_cast<int>(order.size()); d < rank; ++d) order.push_back(d);
    for (int place = rank - 1; place >= 0; --place) {
      const int d = order[place];
      extents[d] = shape[d];
      strides[d] = span;
      span = span * shape[d] + (place == rank - 1 ? gap : 0);
    }
  }

  [[nodiscard]] std::vector<std::int64_t> shape() const { return {extents.begin(), extents.begin() + rank}; }
  [[nodiscard]] __host__ __device__ std::int64_t size() const {
    std::int64_t product = 1;
    for (const std::int64_t extent : extents) product *= extent;
    return product;
  }

  [[nodiscard]] layout sliced(int axis, std::int64_t begin, std::int64_t end) const {
    layout part = *this;
    part.first += begin * strides[axis];
    part.extents[axis] = end - begin;
    return part;
  }

  [[nodiscard]] layout flipped(int axis) const {
    layout turned = *this;
    turned.first += (extents[axis] - 1) * strides[axis];
    turned.strides[axis] = -strides[axis];
    return turned;
  }

  /// Of the element with this row-major index in the shape `like`, to which unit axes stretch.
  [[nodiscard]] __host__ __device__ std::int64_t position(std::int64_t index, const list& like) const {
    std::int64_t at = first;
    for (int d = most_axes - 1; d >= 0; index /= like[d--]) at += extents[d] > 1 ? index % like[d] * strides[d] : 0;
    return at;
  }

  template <class T>
  [[nodiscard]] auto of(T* allocation) const {
    return gpukit::strided<most_axes>(allocation + first, extents, strides);
  }

  /// The bytes of the whole sectors that the elements touch.
  [[nodiscard]] std::int64_t bytes(std::int64_t element_bytes) const {
    std::vector<std::pair<std::int64_t, std::int64_t>> by_stride;
    for (int d = 0; d < rank; ++d) by_stride.emplace_back(std::abs(strides[d]) * element_bytes, extents[d]);
    std::sort(by_stride.begin(), by_stride.end());
    std::int64_t run = element_bytes;
    for (const auto& [pitch, extent] : by_stride) {
      if (extent == 1) continue;
      if (pitch != run) {
        const std::int64_t grain = std::gcd<std::int64_t>(pitch, 32); // of the runs' starts
        return size() * element_bytes / run * std::min((run + grain - 1) / grain * grain + 32 - grain, pitch);
      }
      run *= extent;
    }
    return run;
  }

  [[nodiscard]] std::string text() const {
    using gpukit::detail::list_text;
    return list_text(extents.data(), rank) + " by " + list_text(strides.data(), rank);
  }
};

/// Extents that programs often have, but for one that brings the size to `size`, or a little more.
inline std::vector<std::int64_t> everyday_shape(int rank, std::int64_t size) {
  constexpr std::int64_t everyday[] = {2, 3, 7, 17, 64, 224, 1000, 4096};
  for (;;) {
    std::vector<std::int64_t> shape(rank - 1);
    std::int64_t others = 1;
    for (std::int64_t& extent : shape) others *= extent = everyday[between(0, std::size(everyday) - 1)];
    if (others > size / 2) continue;
    shape.insert(shape.begin() + between(0, rank - 1), (size + others - 1) / others);
    return shape;
  }
}

enum class arrangement : std::uint8_t { contiguous, permuted, padded, flipped };

inline layout any_layout(const std::vector<std::int64_t>& shape, arrangement kind) {
  std::vector<int> order(shape.size());
  std::iota(order.begin(), order.end(), 0);
  while (kind == arrangement::permuted && std::is_sorted(order.begin(), order.end()))
    std::shuffle(order.begin(), order.end(), random());
  const layout drawn(shape, order, kind == arrangement::padded ? between(1, shape.back() / 16 + 1) : 0);
  return kind == arrangement::flipped ? drawn.flipped(between(0, drawn.rank - 1)) : drawn;
}

/// Rounds up.
inline std::int64_t to_fill(std::int64_t bytes, std::int64_t bytes_each) {
  return (bytes + bytes_each - 1) / bytes_each;
}

} // namespace bench
