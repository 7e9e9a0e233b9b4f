// Transforms between layouts that differ: conversions that transpose, flips, broadcasts, several outputs and a stencil.
#include "support/transform_race.cuh"

#include <cuda_fp8.h>

namespace bench {
namespace {

using std::int64_t;
using std::uint8_t;
constexpr int64_t large = 256 * MiB;

template <class Out>
struct cast_to {
  template <class T>
  __device__ Out operator()(T x) const {
    return static_cast<Out>(x);
  }
};

template <class Out>
struct total {
  template <class... In>
  __device__ Out operator()(In... x) const {
    using wide = std::conditional_t<std::is_integral_v<Out>, int, float>;
    return static_cast<Out>((... + static_cast<wide>(x)));
  }
};

struct normalised {
  __device__ __half operator()(uint8_t x, float mean, float scale) const { return (x - mean) * scale; }
};

struct scaled_to_fp8 {
  __device__ __nv_fp8_e4m3 operator()(__nv_bfloat16 x, float scale) const {
    return __nv_fp8_e4m3(__bfloat162float(x) * scale);
  }
};

template <class In, class Out>
void race_conversion() {
  const int64_t size = large / std::max(sizeof(In), sizeof(Out));
  const int64_t rows = log_between(std::sqrt(size) / 4, std::sqrt(size) * 4) / 64 * 64;
  const int64_t columns = to_fill(size, rows * 64) * 64;
  const std::string types = std::to_string(sizeof(In)) + "B to " + std::to_string(sizeof(Out)) + "B";
  race_transform<Out>("convert and transpose/" + types, cast_to<Out>{}, operand<In>{layout({rows, columns}, {1, 0})});
  race_transform<Out>("convert and transpose, odd/" + types, cast_to<Out>{},
                      operand<In>{layout({rows + 1, columns + 2 * between(0, 9) + 1}, {1, 0})});
}

void race_conversions() {
  race_conversion<uint8_t, __half>();
  race_conversion<uint8_t, float>();
  race_conversion<uint8_t, int64_t>();
  race_conversion<__half, __nv_fp8_e4m3>();
  race_conversion<__half, float>();
  race_conversion<short, int64_t>();
  race_conversion<float, __nv_fp8_e4m3>();
  race_conversion<float, __nv_bfloat16>();
  race_conversion<float, double>();
  race_conversion<int64_t, uint8_t>();
  race_conversion<int64_t, short>();
  race_conversion<double, float>();
}

void race_images(int64_t side) {
  const layout nhwc({to_fill(large, side * side * 3), 3, side, side}, {0, 2, 3, 1});
  const layout cropped = nhwc.sliced(2, side / 16, side - side / 16).sliced(3, side / 16, side - side / 16);
  const repeated<float> for_channel{layout({1, 3})};
  race_transform<__half>("images/", normalised{}, operand<uint8_t>{nhwc}, for_channel, for_channel);
  race_transform<__half>("images, cropped and flipped/", normalised{}, operand<uint8_t>{cropped.flipped(3)},
                         for_channel, for_channel);
}

template <class T>
void race_flips() {
  for (int axis = 0; axis < 3; ++axis) {
    const layout flipped = layout(everyday_shape(3, large / sizeof(T))).flipped(axis);
    race_transform<T>("flip/" + std::to_string(sizeof(T)) + "B", cast_to<T>{}, operand<T>{flipped});
  }
}

template <class T>
void race_broadcasts() {
  const auto shape = everyday_shape(between(2, 4), large / sizeof(T));
  const operand<T> x{layout(shape)};
  const auto any_broadcast = [&] {
    auto extents = shape;
    while (layout(extents).size() > x.where.size() / 64) extents[between(0, shape.size() - 1)] = 1;
    return repeated<T>{layout(extents)};
  };
  const repeated<T> a = any_broadcast();
  const repeated<T> b = any_broadcast();
  const repeated<T> c = any_broadcast();
  const repeated<T> d = any_broadcast();
  const auto text = [](const auto&... each) {
    return type_text<T>() + ((" " + gpukit::detail::list_text(each.where.extents.data(), each.where.rank)) + ...) +
           " to";
  };
  race_transform<T>("one broadcast/" + text(a), total<T>{}, x, a);
  race_transform<T>("four broadcasts/" + text(a, b, c, d), total<T>{}, x, a, b, c, d);
}

void race_block_scales(int64_t blocks_across) {
  const int64_t blocks_down = to_fill(large, blocks_across * 128 * 128 * 2);
  race_transform<__nv_fp8_e4m3>("block scales/bf16 to fp8", scaled_to_fp8{},
                                operand<__nv_bfloat16>{layout({blocks_down, 128, blocks_across, 128})},
                                repeated<float>{layout({blocks_down, 1, blocks_across, 1})});
}

template <class T>
void race_add(arrangement kind) {
  const auto shape = everyday_shape(between(2, 4), large / sizeof(T));
  race_transform<T>("add, one input permuted or padded, " + type_text<T>() + "/", total<T>{},
                    operand<T>{any_layout(shape, kind)}, operand<T>{layout(shape)});
}

/// Three arrays are updated in place, and a narrow copy of the first is written too.
struct adam_step {
  __host__ __device__ auto operator()(float weight, __nv_bfloat16 gradient, float mean, float square) const {
    const float g = __bfloat162float(gradient);
    mean += (g - mean) / 8;
    square += (g * g - square) / 1024;
    weight -= mean / 1024 / (sqrtf(fabsf(square)) + 1);
    return cuda::std::make_tuple(weight, mean, square, weight);
  }
};

struct value_and_sign {
  __device__ auto operator()(float x) const { return cuda::std::make_tuple(fabsf(x), x < 0); }
};

void race_outputs(int64_t n) {
  using gpukit::view;
  add_race("several outputs/4 of " + std::to_string(n), clock::stream, ceiling::copy, 28 * n, [=](const race& r) {
    const pool<float> weights(n);
    const pool<float> means(n);
    const pool<float> squares(n);
    const pool<__nv_bfloat16> gradients(n);
    const pool<__nv_bfloat16> narrow(n);
    const auto ours = [&](int i) {
      const auto w = view(weights[i], n);
      const auto m = view(means[i], n);
      const auto s = view(squares[i], n);
      gpukit::transform(gpukit::zip(w, view(gradients[i], n), m, s), gpukit::zip(w, m, s, view(narrow[i], n)),
                        adam_step{}, stream());
    };
    const auto last = [&](const auto& array) { return download(array[0] + n - 1); };
    const auto expected = adam_step{}(last(weights), last(gradients), last(means), last(squares));
    ours(0);
    require(std::abs(last(weights) - cuda::std::get<0>(expected)) < 1e-6 &&
            std::abs(last(means) - cuda::std::get<1>(expected)) < 1e-6 && last(narrow) == __nv_bfloat16(last(weights)));
    r.run({{"gpukit", ours}});
  });
  add_race("several outputs/2 of " + std::to_string(n), clock::stream, ceiling::copy, 9 * n, [=](const race& r) {
    const pool<float> x(n);
    const pool<bool> signs(n);
    const auto ours = [&](int i) {
      gpukit::transform(view(x[i], n), gpukit::zip(view(x[i], n), view(signs[i], n)), value_and_sign{}, stream());
    };
    const float before = download(x[0] + n - 1);
    ours(0);
    require(download(x[0] + n - 1) == std::abs(before) && download(signs[0] + n - 1) == (before < 0));
    r.run({{"gpukit", ours}});
  });
}

void race_stencil(int64_t side) {
  const layout grid({side, side, side});
  const auto moved = [=](int x, int y, int z) {
    return operand<float>{
        grid.sliced(0, 1 + x, side - 1 + x).sliced(1, 1 + y, side - 1 + y).sliced(2, 1 + z, side - 1 + z)};
  };
  const operand<float> inner = moved(0, 0, 0);
  add_race(
      "7-point stencil/f32 " + inner.where.text(), clock::stream, ceiling::copy, 2 * inner.bytes(), [=](const race& r) {
        const pool<float> in(grid.span);
        const pool<float> out(grid.span);
        const auto with_neighbours = [&](float* data, auto use) {
          use(inner.at(data), moved(-1, 0, 0).at(data), moved(1, 0, 0).at(data), moved(0, -1, 0).at(data),
              moved(0, 1, 0).at(data), moved(0, 0, -1).at(data), moved(0, 0, 1).at(data));
        };
        const auto ours = [&](int i) {
          with_neighbours(in[i], [&](auto... each) {
            gpukit::transform(gpukit::zip(each.where.of(each.data)...), inner.where.of(out[i]), total<float>{},
                              stream());
          });
        };
        ours(0);
        with_neighbours(in[0], [&](auto... each) { require_transformed(total<float>{}, inner.at(out[0]), each...); });
        r.run({{"gpukit", ours}});
      });
}

void draw_layouts() {
  race_conversions();
  race_flips<uint8_t>();
  race_flips<short>();
  race_flips<uchar3>();
  race_flips<int>();
  race_flips<int64_t>();
  race_flips<int4>();
  for (int i = 0; i < 3; ++i) {
    race_broadcasts<uint8_t>();
    race_broadcasts<__nv_bfloat16>();
    race_broadcasts<float>();
  }
  for (int i = 0; i < 12; ++i) {
    const arrangement kind = i % 3 == 0 ? arrangement::padded : arrangement::permuted;
    race_add<uint8_t>(kind);
    race_add<float>(kind);
  }
}

} // namespace

void add_races() {
  for (const int64_t side : {224, 256, 299, 1024}) race_images(side);
  for (const int64_t blocks : {32, 56}) race_block_scales(blocks);
  race_outputs(large / 4);
  race_stencil(512);
  for (int i = 0; i < 2; ++i) draw_layouts();
}

void draw_races() {
  race_images(between(32, 1100));
  race_block_scales(between(1, 200));
  race_outputs(between(large / 4, large / 2));
  race_stencil(between(410, 700));
  draw_layouts();
}

} // namespace bench
