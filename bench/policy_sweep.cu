// The default policy against a grid of others. A ratio under 1 names a policy that is faster on this GPU.
#include "support/agree.cuh"
#include "support/draw.cuh"
#include "support/pool.cuh"

#include <gpukit/elementwise.cuh>
#include <gpukit/minmax.cuh>
#include <gpukit/transpose.cuh>

namespace bench {
namespace {

using gpukit::policy;
using gpukit::tile_policy;
using gpukit::view;

template <int Threads, int Unroll>
std::string policy_text(policy<Threads, Unroll>) {
  return "<" + std::to_string(Threads) + "," + std::to_string(Unroll) + ">";
}

template <int Rows, int Cols, int Threads>
std::string policy_text(tile_policy<Rows, Cols, Threads>) {
  return "<" + std::to_string(Rows) + "x" + std::to_string(Cols) + "," + std::to_string(Threads) + ">";
}

template <class... Policies, class Call>
std::vector<contender> with_each(Call call) {
  return {{"gpukit", [=](int i) { call(gpukit::automatic{}, i); }},
          {policy_text(Policies{}), [=](int i) { call(Policies{}, i); }}...};
}

template <int Low, class Call>
std::vector<contender> sweep(Call call) {
  return with_each<policy<128, Low>, policy<128, 2 * Low>, policy<128, 4 * Low>, policy<256, Low>, policy<256, 2 * Low>,
                   policy<256, 4 * Low>, policy<512, Low>, policy<512, 2 * Low>, policy<512, 4 * Low>,
                   policy<1024, Low>, policy<1024, 2 * Low>>(call);
}

template <class T, class Op>
void sweep_reduce(const std::string& op, std::int64_t bytes) {
  add_race("policy sweep/" + op + " " + type_text<T>() + " " + size_text(bytes), clock::stream, ceiling::none, bytes,
           [=](const race& r) {
             const std::int64_t n = bytes / sizeof(T);
             const pool<T> in(n);
             const device_memory memory = allocate(256);
             auto* const out = reinterpret_cast<gpukit::result_t<Op, T>*>(memory.get());
             const auto expected = gpukit::reduce(view(in[0], n), Op{}, stream());
             const auto all = sweep<2>(
                 [&](auto p, int i) { gpukit::reduce_into<decltype(p)>(view(in[i], n), out, Op{}, stream()); });
             for (const contender& who : all) {
               gpukit::check(cudaMemsetAsync(out, 0, sizeof *out, stream()));
               who.run(0);
               require(agree(download(out), expected, n));
             }
             r.run(all);
           });
}

void sweep_add(std::int64_t bytes) {
  add_race("policy sweep/add f32 " + size_text(bytes), clock::stream, ceiling::none, 3 * bytes, [=](const race& r) {
    const std::int64_t n = bytes / sizeof(float);
    const pool<float> a(n);
    const pool<float> b(n);
    const pool<float> out(n);
    const auto all = sweep<1>(
        [&](auto p, int i) { gpukit::add<decltype(p)>(view(a[i], n), view(b[i], n), view(out[i], n), stream()); });
    for (const contender& who : all) {
      gpukit::check(cudaMemsetAsync(out[0], 0, bytes, stream()));
      who.run(0);
      for (const std::int64_t i : {n / 3, n - 1})
        require(download(out[0] + i) == download(a[0] + i) + download(b[0] + i));
    }
    r.run(all);
  });
}

/// Races the contenders once each has written the same bytes as are in `out` now.
template <class T>
void race_if_alike(const race& r, const std::vector<contender>& all, T* out, std::int64_t size) {
  const device_memory expected = allocate(size * sizeof(T));
  gpukit::check(cudaMemcpyAsync(expected.get(), out, size * sizeof(T), cudaMemcpyDeviceToDevice, stream()));
  for (const contender& who : all) {
    gpukit::check(cudaMemsetAsync(out, 0, size * sizeof(T), stream()));
    who.run(0);
    require(same_bytes(out, expected.get(), size * sizeof(T)));
  }
  r.run(all);
}

/// Rows of 17 go through tiles, and those of 1000 and their columns straight to registers.
void sweep_axis(std::int64_t bytes, std::int64_t columns, int axis) {
  const std::string name = "policy sweep/sum of " + std::string(axis == 0 ? "columns" : "rows") + " i32 " +
                           size_text(bytes) + " x " + std::to_string(columns);
  add_race(name, clock::stream, ceiling::none, bytes, [=](const race& r) {
    const std::int64_t rows = bytes / sizeof(int) / columns + 1;
    const std::int64_t results = axis == 0 ? columns : rows;
    const pool<int> in(rows * columns);
    const pool<std::int64_t> out(results, 0, 0);
    const auto all = with_each<policy<128, 2>, policy<128, 4>, policy<256, 2>, policy<512, 4>>([&](auto p, int i) {
      gpukit::reduce_axis<decltype(p)>(view(in[i], rows, columns), axis, view(out[0], results), gpukit::ops::sum{},
                                       stream());
    });
    all[0].run(0);
    const auto first = gpukit::pitched(in[0], axis == 0 ? rows : 1, axis == 0 ? 1 : columns, columns * sizeof(int));
    require(download(out[0]) == gpukit::sum(first, stream()));
    race_if_alike(r, all, out[0], results);
  });
}

void sweep_transpose(std::int64_t bytes) {
  add_race("policy sweep/transpose i32 " + size_text(bytes), clock::stream, ceiling::none, 2 * bytes,
           [=](const race& r) {
             const auto side = static_cast<std::int64_t>(std::sqrt(bytes / sizeof(int)));
             const pool<int> in(side * side);
             const pool<int> out(side * side);
             const auto all = with_each<tile_policy<32, 32, 128>, tile_policy<32, 64, 128>, tile_policy<64, 32, 128>,
                                        tile_policy<64, 64, 128>, tile_policy<64, 64, 256>>([&](auto p, int i) {
               gpukit::transpose<decltype(p)>(view(in[i], side, side), view(out[i], side, side), stream());
             });
             all[0].run(0);
             require(download(out[0] + side - 1) == download(in[0] + (side - 1) * side));
             race_if_alike(r, all, out[0], side * side);
           });
}

void sweep_all(std::int64_t bytes) {
  sweep_reduce<float, gpukit::ops::sum>("sum", bytes);
  sweep_reduce<std::int8_t, gpukit::ops::argmax>("argmax", bytes);
  sweep_add(bytes);
  sweep_axis(bytes, 17, 1);
  sweep_axis(bytes, 1000, 1);
  sweep_axis(bytes, 1000, 0);
  sweep_transpose(bytes);
}

} // namespace

void add_races() {
  for (const std::int64_t bytes : {256 * KiB, 4 * MiB, 32 * MiB, GiB}) sweep_all(bytes);
}

void draw_races() { sweep_all(any_bytes<float>()); }

} // namespace bench
