// Reductions along any axes of any layout: drawn shapes, and shapes that are hard on a planner.
#include "support/summary.cuh"

#include <gpukit/exact_sum.cuh>

namespace bench {
namespace {

using std::int64_t;
using std::uint8_t;
namespace ops = gpukit::ops;
constexpr int64_t large = 256 * MiB;

/// The output is contiguous.
template <class T, class Op>
void race_axes(const std::string& name, const layout& in, const std::vector<int>& axes) {
  using result = gpukit::result_t<Op, T>;
  auto kept = in.shape();
  for (const int d : axes) kept[d] = 1;
  const layout out(kept);
  layout last = in; // the elements of the last result
  for (int d = 0; d < in.rank; ++d) last = last.sliced(d, kept[d] - 1, in.extents[d]);

  const std::string text = name + " " + in.text() + " over " + gpukit::detail::list_text(axes.data(), axes.size());
  add_race(text, clock::stream, ceiling::copy, in.bytes(sizeof(T)) + out.bytes(sizeof(result)), [=](const race& r) {
    const pool<T> input(in.span);
    const device_memory memory = allocate(out.size() * sizeof(result));
    auto* const results = reinterpret_cast<result*>(memory.get());
    const auto ours = [&](int i) { gpukit::reduce_axis(in.of(input[i]), axes, out.of(results), Op{}, stream()); };
    ours(0);
    require_reduced<Op>(results + out.size() - 1, input[0], last);
    r.run({{"gpukit", ours}});
  });
}

template <class T, class Op>
void draw_axes(const std::string& op) {
  const auto shape = everyday_shape(between(2, 5), large / sizeof(T));
  const layout in = any_layout(shape, static_cast<arrangement>(between(0, 3)));
  const int64_t mask = between(1, (1 << in.rank) - 2);
  std::vector<int> axes;
  for (int d = 0; d < in.rank; ++d) {
    if ((mask >> d & 1) != 0) axes.push_back(d);
  }
  race_axes<T, Op>("drawn axes, " + op + "/" + type_text<T>(), in, axes);
}

template <class T>
void draw_ops() {
  draw_axes<T, ops::sum>("sum");
  draw_axes<T, ops::max>("max");
  draw_axes<T, ops::argmax>("argmax");
  draw_axes<T, ops::moments>("moments");
}

/// The map x -> a x + b after another such: an operator that needs its operands in order.
struct composed {
  __host__ __device__ uint2 operator()(uint2 a, uint2 b) const { return {a.x * b.x, a.y * b.x + b.y}; }
};

void race_in_order(int64_t rows, int64_t columns) {
  const layout in({rows, columns}, {1, 0});
  add_race("hard shapes/in_order " + in.text(), clock::stream, ceiling::copy, in.bytes(sizeof(uint2)),
           [=](const race& r) {
             const pool<uint2> input(in.span);
             const pool<uint2> out(1, 0, 0);
             const auto op = ops::in_order(uint2{1, 0}, composed{});
             const auto ours = [&](int i) { gpukit::reduce_into(in.of(input[i]), out[0], op, stream()); };
             ours(0);
             // The product of random words soon reaches 0, so only the end of the last row counts.
             uint2 expected{1, 0};
             for (int64_t i = in.size() - 200; i < in.size(); ++i)
               expected = composed{}(expected, download(input[0] + in.position(i, in.extents)));
             require(expected.x == 0 && download(out[0]).y == expected.y);
             r.run({{"gpukit", ours}});
           });
}

} // namespace

void draw_races() {
  draw_ops<uint8_t>();
  draw_ops<__half>();
  draw_ops<float>();
}

void add_races() {
  const std::string hard = "hard shapes/";
  race_axes<float, ops::sum>(hard + "f32 sum", layout({to_fill(large / 4, 56), 2, 4, 7}), {0, 2});
  race_axes<uint8_t, ops::max>(hard + "u8 max", layout({to_fill(large, 56), 2, 4, 7}), {0, 2});
  race_axes<uint8_t, ops::max>(hard + "u8 max", layout({16384, 5460, 3}).sliced(1, 0, 5400), {2});
  race_axes<float, ops::sum>(hard + "f32 sum", layout({85, 4096, 3, 64}, {3, 1, 0, 2}), {2});
  race_axes<__half, ops::max>(hard + "f16 max", layout({large / 2048, 2, 256, 2}), {1, 3});
  race_axes<uint8_t, ops::max>(hard + "u8 max", layout({2048, 2, 128, 2, 128, 2}), {1, 3, 5});
  race_axes<float, ops::sum>(hard + "f32 sum", layout({2, 8192, 4095}, {}, 1), {0});
  for (const int64_t length : {64, 512, 4096})
    race_axes<double, ops::exact_sum>(hard + "f64 exact_sum", layout({large / 8 / length, length}), {1});
  race_in_order(4096, 8192);
  for (int i = 0; i < 28; ++i) draw_races();
}

} // namespace bench
