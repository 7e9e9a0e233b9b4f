#include "../support/cuts.cuh"

#include <gpukit/segments.cuh>

namespace ops = gpukit::ops;
using std::int64_t;
using test::dice;
using test::drawn_array;
using test::host_array;
using test::layout;
using test::list;

namespace {

template <int Rank>
list<Rank> any_extents(dice& d) {
  const int64_t size = d.one_in(16) && !test::is_sanitized() ? 1'500'000 : d.log_between(1, 100'000);
  list<Rank> extents{size};
  if constexpr (Rank == 2) {
    extents[1] = d.pick({1, 2, 3, 5, 8, 17, 32, 33, 100, 300});
    extents[0] = size / extents[1] + 1;
  }
  return extents;
}

/// `values` are the input's elements in row-major order.
template <class Offset, class Policy = gpukit::automatic, std::size_t Rank, class Input, class T, class Op>
void check_segments(const Input& input, cuda::std::array<int64_t, Rank> extents, const host_array<T>& values, Op op,
                    dice& d) {
  const int64_t rows = extents[0];
  const int64_t columns = values.size() / rows;
  const int64_t first = d.one_in(2) ? 0 : d.below(rows / 4 + 1);
  const int64_t total = rows - first - (d.one_in(2) ? 0 : d.below(rows / 4 + 1));
  const auto cuts = test::any_offsets(first, total, 100'000 / columns, d);
  const int step = d.one_in(4) ? 2 : 1;
  host_array<Offset> spaced(static_cast<int64_t>(cuts.size()) * step);
  for (int64_t i = 0; i < spaced.size(); ++i) spaced[i] = static_cast<Offset>(i % step == 0 ? cuts[i / step] : -1);
  const test::device_array<Offset> offsets(spaced, d.below(4));
  extents[0] = static_cast<int64_t>(cuts.size()) - 1;
  const drawn_array<gpukit::result_t<Op, T>, Rank> out(extents, d, test::use::output);
  CAPTURE(first, total, out.where.text());

  gpukit::reduce_segments<Policy>(input, gpukit::slice(offsets, 0, 0, offsets.size(), step), out.view(), op);
  gpukit::synchronize();
  const auto results = out.read();
  test::require_each(results.size(), [&](int64_t i) {
    const int64_t s = i / columns;
    const test::elements<T> in{values.data() + cuts[s] * columns + i % columns, cuts[s + 1] - cuts[s], columns};
    return test::is_right_for_segment(op, results[i], in);
  });
}

template <class T, int Rank, class Offset, class Policy = gpukit::automatic, class Op>
void check_drawn(Op op) {
  test::require_gpu();
  test::for_each_draw(100, [&](dice& d) {
    const drawn_array<T, Rank> input(any_extents<Rank>(d), d);
    CAPTURE(input.where.text());
    check_segments<Offset, Policy>(input.view(), input.where.extents, input.values(), op, d);
  });
}

struct scramble {
  __host__ __device__ float operator()(short x, std::uint8_t byte, int64_t index) const {
    return static_cast<float>((x + byte) ^ index % 1000);
  }
};

struct pixel {
  std::uint8_t red, green, blue;
};

struct weighted {
  __host__ __device__ int operator()(pixel p, short weight) const { return (p.red + 3 * p.green - p.blue) * weight; }
};

} // namespace

TEST_CASE("drawn segment sums of floats", "[gpu]") { check_drawn<float, 1, int>(ops::sum{}); }

TEST_CASE("drawn segment sums of bytes", "[gpu]") { check_drawn<std::uint8_t, 1, unsigned>(ops::sum{}); }

TEST_CASE("drawn segment sums of rows of halves", "[gpu]") { check_drawn<__half, 2, int64_t>(ops::sum{}); }

TEST_CASE("drawn segment minmax of doubles", "[gpu]") { check_drawn<double, 1, std::uint64_t>(ops::minmax{}); }

TEST_CASE("drawn segment argmin of rows of bytes", "[gpu]") { check_drawn<std::int8_t, 2, int>(ops::argmin{}); }

TEST_CASE("drawn segment maxima in a few blocks", "[gpu]") {
  check_drawn<short, 2, int, gpukit::policy<3, 1, 5>>(ops::max{});
}

TEST_CASE("drawn segment folds in order", "[gpu]") { check_drawn<test::affine, 2, int>(test::compose_affines()); }

TEST_CASE("drawn exact segment sums", "[gpu]") { check_drawn<float, 1, int>(ops::exact_sum{}); }

TEST_CASE("drawn segments of lazy sources", "[gpu]") {
  test::require_gpu();
  test::for_each_draw(100, [](dice& d) {
    const auto extents = any_extents<1>(d);
    const drawn_array<short, 1> shorts(layout<1>(extents, d.below(9)), d);
    const drawn_array<std::uint8_t, 1> bytes(layout<1>(extents, d.below(17)), d);
    host_array<float> values(extents[0]);
    for (int64_t i = 0; i < values.size(); ++i) values[i] = scramble{}(shorts.memory[i], bytes.memory[i], i);
    const auto all = gpukit::zip(shorts.contiguous_view(), bytes.contiguous_view(), gpukit::indices(extents[0]));
    check_segments<int>(gpukit::map(all, scramble{}), extents, values,
                        ops::fuse(ops::moments{}, ops::argmax{}, ops::min{}), d);
  });
}

TEST_CASE("drawn segments of 3-byte elements, with a weight for each row or column", "[gpu]") {
  test::require_gpu();
  test::for_each_draw(100, [](dice& d) {
    const auto extents = any_extents<2>(d);
    const int axis = static_cast<int>(d.below(2));
    const drawn_array<pixel, 2> pixels(extents, d);
    const drawn_array<short, 1> weights(list<1>{extents[axis]}, d);
    CAPTURE(pixels.where.text(), weights.where.text(), axis);
    const auto all_pixels = pixels.values();
    const auto all_weights = weights.values();
    host_array<int> values(all_pixels.size());
    for (int64_t i = 0; i < values.size(); ++i)
      values[i] = weighted{}(all_pixels[i], all_weights[axis == 0 ? i / extents[1] : i % extents[1]]);
    const auto both = gpukit::zip(pixels.view(), gpukit::broadcast(weights.view(), pixels.view(), axis));
    check_segments<int>(gpukit::map(both, weighted{}), extents, values, ops::sum{}, d);
  });
}
