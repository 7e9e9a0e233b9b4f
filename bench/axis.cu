#include "support/peers.cuh"
#include "support/summary.cuh"

#include <gpukit/exact_sum.cuh>

namespace bench {
namespace {

using gpukit::view;
using std::int64_t;
namespace ops = gpukit::ops;

struct times {
  int length;
  __host__ __device__ int operator()(int row) const { return row * length; }
};

auto row_starts(int64_t length) {
  return thrust::make_transform_iterator(thrust::make_counting_iterator(0), times{static_cast<int>(length)});
}

template <class Op>
inline constexpr const char* peer_operation = nullptr;
template <>
inline constexpr const char* peer_operation<ops::sum> = "sum";
template <>
inline constexpr const char* peer_operation<ops::minmax> = "minmax";
template <>
inline constexpr const char* peer_operation<ops::argmax> = "argmax";

/// CUB takes only rows. For sums it has a form for equal segments from 3.1 on.
template <class Op, class T>
void cub_rows(const T* in, int64_t slabs, int64_t length, gpukit::result_t<Op, T>* out) {
#if CUB_VERSION >= 300100
  if constexpr (std::is_same_v<Op, ops::sum> && std::is_arithmetic_v<T>) {
    run_cub(slabs, [&](void* scratch, std::size_t& room, int count) {
      return cub::DeviceSegmentedReduce::Sum(scratch, room, in, out, count, static_cast<int>(length), stream());
    });
    return;
  }
#endif
  cub_segments<Op>(in, row_starts(length), slabs, out);
}

/// Reduces the middle axis of slabs x rows x columns, or else both others. One extent of 0 takes up the rest of 1 GiB.
template <class T, class Op>
void race_axis(const std::string& group, int64_t slabs, int64_t rows, int64_t columns, bool middle = true) {
  using result = gpukit::result_t<Op, T>;
  const int64_t given = std::max<int64_t>(slabs, 1) * std::max<int64_t>(rows, 1) * std::max<int64_t>(columns, 1);
  for (int64_t* extent : {&slabs, &rows, &columns})
    *extent = *extent > 0 ? *extent : std::max<int64_t>(GiB / sizeof(T) / given, 1);
  const int64_t n = slabs * rows * columns;
  const int64_t results = middle ? slabs * columns : rows;
  const std::string name = group + "/" + type_text<T>() + " " + std::to_string(slabs) + " x " + std::to_string(rows) +
                           " x " + std::to_string(columns);
  add_race(name, clock::stream, ceiling::read, n * sizeof(T) + results * sizeof(result), [=](const race& r) {
    const pool<T> in(n);
    const device_memory memory = allocate(results * sizeof(result));
    auto* const out = reinterpret_cast<result*>(memory.get());
    const auto ours = [&](int i) {
      const auto input = view(in[i], slabs, rows, columns);
      if (middle) gpukit::reduce_axis(input, 1, view(out, slabs, columns), Op{}, stream());
      if (!middle) gpukit::reduce_axis(input, {0, 2}, view(out, rows), Op{}, stream());
    };
    ours(0);
    const layout all({slabs, rows, columns});
    require_reduced<Op>(out + results - 1, in[0],
                        middle ? all.sliced(0, slabs - 1, slabs).sliced(2, columns - 1, columns)
                               : all.sliced(1, rows - 1, rows));
    std::vector<contender> contenders{{"gpukit", ours}};
    work what;
    if constexpr (peer_operation<Op> != nullptr) {
      what = {peer_operation<Op>, type_text<T>(), {slabs, rows, columns}, middle ? std::vector{1} : std::vector{0, 2}};
      if (middle && columns == 1) contenders.push_back({"CUB", [&](int i) { cub_rows<Op>(in[i], slabs, rows, out); }});
    }
    r.run(contenders, what);
  });
}

template <class T, class Op>
void race_shapes(const std::string& op) {
  const std::string suffix = ", " + op;
  const int64_t lengths[] = {2, 3, 8, 17, 64, 100, 257, 1000, 4099, 1 << 15, 1000003, 1 << 26};
  for (const int64_t k : lengths) race_axis<T, Op>("rows of N x k" + suffix, 0, k, 1);
  for (const int64_t k : lengths) race_axis<T, Op>("columns of N x k" + suffix, 1, 0, k);
  race_axis<T, Op>("middle axis" + suffix, 0, 32, 4);
  race_axis<T, Op>("middle axis" + suffix, 0, 17, 33);
  race_axis<T, Op>("middle axis" + suffix, 0, 512, 512);
  race_axis<T, Op>("middle axis" + suffix, 0, 1001, 77);
  race_axis<T, Op>("channels of NCHW" + suffix, 0, 3, 224 * 224, false);
  race_axis<T, Op>("channels of NCHW" + suffix, 0, 64, 56 * 56, false);
  race_axis<T, Op>("channels of NCHW" + suffix, 0, 256, 14 * 14, false);
}

template <class T>
void race_ops() {
  race_shapes<T, ops::sum>("sum");
  race_shapes<T, ops::minmax>("minmax");
  race_shapes<T, ops::argmax>("argmax");
}

template <class T, class Op>
void draw_shapes(const std::string& op) {
  const auto [rows, length] = any_extents<2>(any_bytes<T>() / sizeof(T));
  race_axis<T, Op>("rows, " + op, rows, length, 1);
  const auto [height, columns] = any_extents<2>(any_bytes<T>() / sizeof(T));
  race_axis<T, Op>("columns, " + op, 1, height, columns);
  for (const bool middle : {true, false}) {
    const auto [outer, between, inner] = any_extents<3>(any_bytes<T>() / sizeof(T));
    race_axis<T, Op>((middle ? "middle axis, " : "outer axes, ") + op, outer, between, inner, middle);
  }
}

template <class T>
void draw_ops() {
  draw_shapes<T, ops::sum>("sum");
  draw_shapes<T, ops::minmax>("minmax");
  draw_shapes<T, ops::argmax>("argmax");
}

void race_segmented(int64_t bytes, int length) {
  const int rows = static_cast<int>(bytes / sizeof(float) / length);
  const std::string name = "row sums, small/f32 " + size_text(bytes) + " rows of " + std::to_string(length);
  add_race(name, clock::stream, ceiling::none, bytes, [=](const race& r) {
    const pool<float> in(int64_t{rows} * length);
    const pool<float> out(rows);
    const auto ours = [&](int i) {
      gpukit::reduce_axis(view(in[i], rows, length, 1), 1, view(out[i], rows, 1), ops::sum{}, stream());
    };
    const auto theirs = [&](int i) { cub_rows<ops::sum>(in[i], rows, length, out[i]); };
    theirs(0);
    const float expected = download(out[0] + rows - 1);
    ours(0);
    require(agree(download(out[0] + rows - 1), expected, length));
    r.run({{"gpukit", ours}, {"CUB", theirs}});
  });
}

} // namespace

void add_races() {
  race_ops<std::uint8_t>();
  race_ops<__half>();
  race_ops<float>();
  race_ops<double>();
  for (const int64_t bytes : {64 * KiB, MiB, 8 * MiB, 64 * MiB}) {
    for (const int length : {17, 128, 1000, 4096, 16384}) race_segmented(bytes, length);
  }
}

void draw_races() {
  draw_ops<std::uint8_t>();
  draw_ops<__half>();
  draw_ops<float>();
  draw_ops<double>();
  draw_shapes<std::uint8_t, ops::moments>("moments");
  draw_shapes<float, ops::moments>("moments");
  draw_shapes<float, ops::exact_sum>("exact sum");
  for (int i = 0; i < 6; ++i) race_segmented(log_between(64 * KiB, 64 * MiB), log_between(2, 16384));
}

} // namespace bench
