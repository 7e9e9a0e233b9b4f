// exact_sum, in_order and moments.
#include "support/peers.cuh"

#include <gpukit/elementwise.cuh>
#include <gpukit/exact_sum.cuh>
#include <gpukit/minmax.cuh>
#include <gpukit/moments.cuh>

namespace bench {
namespace {

using gpukit::view;
using std::int64_t;
namespace ops = gpukit::ops;

/// Spreads magnitudes over `range` powers of two.
struct scatter {
  int range;

  template <class T>
  __device__ T operator()(T x, int64_t i) const {
    return static_cast<T>(std::ldexp(x, static_cast<int>((i * 0x9E3779B97F4A7C15 >> 40) % range) - range / 2));
  }
};

/// Races a reduction that has no peer, once `is_right(result, input)` has passed it.
template <class T, class Op, class Prepare, class IsRight>
void race_alone(const std::string& name, int64_t bytes, Op op, Prepare prepare, IsRight is_right) {
  add_race(name + ", " + size_text(bytes), clock::stream, ceiling::read, bytes, [=](const race& r) {
    const int64_t n = bytes / sizeof(T);
    const pool<T> in(n);
    prepare(view(in[0], n));
    const device_memory memory = allocate(sizeof(gpukit::result_t<Op, T>));
    auto* const out = reinterpret_cast<gpukit::result_t<Op, T>*>(memory.get());
    require(is_right(gpukit::reduce(view(in[0], n), op, stream()), view(in[0], n)));
    r.run({{"gpukit", [&](int i) { gpukit::reduce_into(view(in[i], n), out, op, stream()); }}});
  });
}

template <class T>
void race_exact(int64_t bytes, int range) {
  race_alone<T>(
      "exact sum/" + type_text<T>() + " over 2^" + std::to_string(range), bytes, ops::exact_sum{},
      [=]([[maybe_unused]] auto v) {
        if constexpr (sizeof(T) > 2)
          gpukit::transform(gpukit::zip(v, gpukit::indices(v.size())), v, scatter{range}, stream());
      },
      [](double exact, auto v) {
        return std::abs(gpukit::reduce(v, ops::sum_as<double>{}, stream()) / exact - 1) < 1e-6;
      });
}

void race_exact_small(int64_t bytes) {
  add_race("exact sum, small/f32 " + size_text(bytes), clock::stream, ceiling::none, bytes, [=](const race& r) {
    const int64_t n = bytes / sizeof(float);
    const pool<float> in(n);
    const pool<float> out(1);
    cub_sum(in[0], n, out[0]);
    require(agree(gpukit::exact_sum(view(in[0], n), stream()), download(out[0]), n));
#if CUB_VERSION >= 300200
    const contender peer{"CUB reproducible",
                         [&](int i) { cub_sum(in[i], n, out[0], cuda::execution::determinism::gpu_to_gpu); }};
#else
    const contender peer{"CUB plain", [&](int i) { cub_sum(in[i], n, out[0]); }};
#endif
    r.run({{"gpukit", [&](int i) { gpukit::reduce_into(view(in[i], n), out[0], ops::exact_sum{}, stream()); }}, peer});
  });
}

/// x -> x * scale + shift, as (scale, shift).
struct compose {
  __host__ __device__ uint2 operator()(uint2 a, uint2 b) const { return {a.x * b.x, a.y * b.x + b.y}; }
  __device__ uint2 operator()(uint2 a) const { return {a.x | 1, a.y}; } // an even scale would forget the start
};

void race_in_order(int64_t bytes) {
  const auto op = ops::in_order(uint2{1, 0}, compose{});
  race_alone<uint2>(
      "in_order/8-byte affine maps", bytes, op, [](auto v) { gpukit::transform(v, v, compose{}, stream()); },
      [=](uint2 whole, auto v) {
        const uint2 parts = compose{}(gpukit::reduce(view(v.data_handle(), 1001), op, stream()),
                                      gpukit::reduce(view(v.data_handle() + 1001, v.size() - 1001), op, stream()));
        return whole.x == parts.x && whole.y == parts.y;
      });
}

bool is_uniform(gpukit::moments_result m) { return std::abs(m.mean) < 1e-3 && std::abs(m.variance() - 1. / 3) < 1e-3; }

template <class Bytes>
void race_large(Bytes bytes) {
  race_exact<float>(bytes(), 1);
  race_exact<float>(bytes(), 220);
  race_exact<double>(bytes(), 60);
  race_exact<double>(bytes(), 2000);
  race_exact<__half>(bytes(), 1);
  race_in_order(bytes());
  const auto as_it_is = [](auto) {};
  race_alone<float>("moments/f32", bytes(), ops::moments{}, as_it_is, [](auto m, auto) { return is_uniform(m); });
  race_alone<float>("moments/f32 fused with minmax", bytes(), ops::fuse(ops::moments{}, ops::minmax{}), as_it_is,
                    [](auto both, auto) { return is_uniform(cuda::std::get<0>(both)); });
}

} // namespace

void add_races() {
  race_large([] { return GiB; });
  for (const int64_t bytes : {256 * KiB, MiB, 4 * MiB, 32 * MiB}) race_exact_small(bytes);
}

void draw_races() {
  race_large([] { return log_between(256 * MiB, 10 * GiB) / 8 * 8; });
  for (int i = 0; i < 4; ++i) race_exact_small(any_bytes<float>(64 * MiB));
}

} // namespace bench
