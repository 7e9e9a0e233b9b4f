// Checks one reduction on drawn arrays, whole and along drawn axes.
#pragma once

#include "../support/drawn_array.cuh"
#include "../support/exact.cuh"

namespace test {

/// `values` are the input's elements in row-major order.
template <class Policy = gpukit::automatic, class Input, class T, class Op>
void check_whole(const Input& input, const host_array<T>& values, Op op) {
  REQUIRE(is_right(op, gpukit::reduce<Policy>(input, op), all_of(values)));
}

/// Always along three axes, so that the output's rank is known. Unit axes among them make up every other case.
template <class Policy = gpukit::automatic, class Input, class T, class Op>
void check_along_axes(const Input& input, const list<>& extents, const host_array<T>& values, Op op, dice& d) {
  auto order = d.order<drawn_rank>();
  std::vector<int> axes(order.begin() + 3, order.end());
  axes[0] -= d.one_in(2) ? drawn_rank : 0;
  std::sort(order.begin(), order.begin() + 3);
  std::sort(order.begin() + 3, order.end());
  const layout<> kept_first = layout<>(extents, 0).permuted(order);
  const list<3> kept{kept_first.extents[0], kept_first.extents[1], kept_first.extents[2]};
  const drawn_array<gpukit::result_t<Op, T>, 3> out(d.one_in(2) ? layout<3>(kept, 0) : layout<3>(kept, d, use::output),
                                                    d);
  CAPTURE(axes, out.where.text());

  gpukit::reduce_axis<Policy>(input, axes, out.view(), op);
  const auto results = out.read();
  const auto grouped = kept_first.pick_from(values);
  const std::int64_t each = grouped.size() / results.size();
  require_each(results.size(),
               [&](std::int64_t i) { return is_right(op, results[i], elements<T>{&grouped[i * each], each}); });
}

/// Strided views reach every kernel, so only some reductions are compiled again for contiguous ones.
enum class views : std::uint8_t { strided, also_contiguous };

template <class T, views Views = views::strided, class Policy = gpukit::automatic, class Op>
void check_reduction(Op op) {
  require_gpu();
  for_each_draw(200, [&](dice& d) {
    const drawn_array<T> input(any_shape(d), d);
    CAPTURE(input.where.text());
    const auto values = input.values();
    const auto check = [&](const auto& view) {
      check_whole<Policy>(view, values, op);
      check_along_axes<Policy>(view, input.where.extents, values, op, d);
    };
    check(input.view());
    if constexpr (Views == views::also_contiguous) {
      if (input.where.is_contiguous()) check(input.contiguous_view());
    }
  });
}

} // namespace test
