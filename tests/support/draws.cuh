// Seeded draws of shapes and layouts.
#pragma once

#include "values.cuh"

#include <catch2/interfaces/catch_interfaces_capture.hpp>

#include <numeric>
#include <string>

namespace test {

class dice {
public:
  explicit dice(std::uint64_t seed) : random(seed) {}

  std::int64_t below(std::int64_t n) { return static_cast<std::int64_t>(random() % n); }
  bool one_in(int n) { return below(n) == 0; }
  std::int64_t pick(std::initializer_list<std::int64_t> choices) { return choices.begin()[below(choices.size())]; }

  /// From `low` to `high`, evenly on a logarithmic scale.
  std::int64_t log_between(double low, double high) {
    return std::llround(low * std::pow(high / low, static_cast<double>(below(1000)) / 999));
  }

  /// 0 to Count - 1 in any order.
  template <int Count>
  cuda::std::array<int, Count> order() {
    cuda::std::array<int, Count> axes{};
    std::iota(axes.begin(), axes.end(), 0);
    std::shuffle(axes.begin(), axes.end(), random);
    return axes;
  }

  /// Half of the draws have special values.
  template <class T>
  host_array<T> values(std::int64_t size) {
    if constexpr (std::is_same_v<T, affine>) return random_affines(size, random());
    const auto kind = static_cast<data>(one_in(2) ? below(2) : 2 + below(5));
    return random_values<T>(size, random(), kind);
  }

  std::mt19937_64 random;
};

/// Calls check(dice) for `count` seeds. GPUKIT_SEED sets the first of them, and GPUKIT_DRAWS their number.
template <class Check>
void for_each_draw(int count, Check check) {
  const auto setting = [](const char* name, std::uint64_t otherwise) {
    const char* text = std::getenv(name);
    return text == nullptr ? otherwise : std::stoull(text);
  };
  const auto of_test = std::hash<std::string>{}(Catch::getResultCapture().getCurrentTestName()) % 1'000'000 * 1000;
  const std::uint64_t first = setting("GPUKIT_SEED", of_test);
  const std::uint64_t draws = setting("GPUKIT_DRAWS", is_sanitized() ? count / 7 + 1 : count);
  for (std::uint64_t seed = first; seed < first + draws; ++seed) {
    INFO("to repeat this draw: GPUKIT_SEED=" << seed << " GPUKIT_DRAWS=1");
    dice d(seed);
    check(d);
  }
}

/// Every drawn array has this rank, with unit axes where it needs fewer, so that each call compiles once.
inline constexpr int drawn_rank = 6;

template <int Rank = drawn_rank>
using list = cuda::std::array<std::int64_t, Rank>;

template <std::size_t Rank>
std::int64_t product(const cuda::std::array<std::int64_t, Rank>& extents) {
  return std::accumulate(extents.begin(), extents.end(), std::int64_t{1}, std::multiplies<>{});
}

/// One to five axes. Their extents favour those at which kernels change their ways, and a few shapes fill the GPU.
inline list<> any_shape(dice& d) {
  std::int64_t room = d.one_in(24) && !is_sanitized() ? 2'000'000 : d.log_between(d.one_in(4) ? 1 : 3000, 150'000);
  const auto places = d.order<drawn_rank>();
  list<> extents{1, 1, 1, 1, 1, 1};
  for (std::int64_t axis = d.pick({0, 1, 1, 1, 2, 2, 2, 3, 3, 4}); axis > 0; --axis) {
    const std::int64_t usual = d.pick({2, 3, 4, 5, 7, 8, 16, 17, 32, 33, 64, 100, 128, 129, 257, 1000});
    extents[places[axis]] = std::min(d.one_in(3) ? d.log_between(1, room) : usual, room);
    room /= extents[places[axis]];
  }
  extents[places[0]] = room > 64 && d.one_in(3) ? room / 64 * 64 : room;
  return extents;
}

enum class use : std::uint8_t { input, output };

/// Where an array's elements lie, counted in elements.
template <int Rank = drawn_rank>
struct layout {
  list<Rank> extents;
  list<Rank> strides{};
  int offset; ///< from a 256-byte boundary

  /// Contiguous and row-major.
  layout(const list<Rank>& shape, int misaligned_by) : extents(shape), offset(misaligned_by) {
    std::int64_t stride = 1;
    for (int axis = Rank - 1; axis >= 0; stride *= extents[axis--]) strides[axis] = stride;
  }

  /// Contiguous, permuted, padded, stepped or flipped. An input may also repeat its elements.
  layout(const list<Rank>& shape, dice& d, use purpose) : layout(shape, d.one_in(2) ? 0 : d.below(17)) {
    if (d.one_in(3)) return;
    auto order = d.order<Rank>();
    if (d.one_in(2)) std::sort(order.rbegin(), order.rend());
    const bool has_gaps = !d.one_in(3);
    std::int64_t stride = has_gaps && d.one_in(8) ? 2 : 1;
    for (const int axis : order) {
      strides[axis] = stride;
      stride *= extents[axis];
      if (has_gaps && extents[axis] > 1 && d.one_in(2)) stride += d.one_in(2) ? d.below(5) : -stride & d.pick({3, 15});
    }
    if (purpose == use::input && d.one_in(6)) strides[d.below(Rank)] = d.below(3);
    if (!d.one_in(3)) return;
    for (std::int64_t& each : strides) each = d.one_in(2) ? -each : each;
  }

  [[nodiscard]] bool is_contiguous() const { return strides == layout(extents, 0).strides; }
  [[nodiscard]] std::int64_t size() const { return product(extents); }

  [[nodiscard]] std::int64_t span() const {
    std::int64_t elements = 1;
    for (int axis = 0; axis < Rank; ++axis) elements += (extents[axis] - 1) * std::abs(strides[axis]);
    return elements;
  }

  /// Where in its span the first element is.
  [[nodiscard]] std::int64_t first() const {
    std::int64_t position = 0;
    for (int axis = 0; axis < Rank; ++axis) position += (extents[axis] - 1) * std::max<std::int64_t>(-strides[axis], 0);
    return position;
  }

  /// Of each element, in row-major order.
  [[nodiscard]] host_array<std::int64_t> positions() const {
    host_array<std::int64_t> all(size());
    all[0] = first();
    std::int64_t known = 1;
    for (int axis = Rank - 1; axis >= 0; known *= extents[axis--]) {
      for (std::int64_t i = known; i < known * extents[axis]; ++i) all[i] = all[i - known] + strides[axis];
    }
    return all;
  }

  /// Axis d of the result is axis order[d] of this.
  template <class Order>
  [[nodiscard]] layout permuted(const Order& order) const {
    layout result = *this;
    for (int axis = 0; axis < Rank; ++axis) {
      result.extents[axis] = extents[order[axis]];
      result.strides[axis] = strides[order[axis]];
    }
    return result;
  }

  /// The elements in row-major order, from the memory that they span.
  template <class T>
  [[nodiscard]] host_array<T> pick_from(const host_array<T>& memory) const {
    const auto from = positions();
    host_array<T> picked(size());
    for (std::int64_t i = 0; i < from.size(); ++i)
      std::memcpy(static_cast<void*>(&picked[i]), &memory[from[i]], sizeof(T));
    return picked;
  }

  [[nodiscard]] std::string text() const {
    using gpukit::detail::list_text;
    return list_text(extents.data(), Rank) + " by " + list_text(strides.data(), Rank) + " + " + std::to_string(offset);
  }
};

} // namespace test
