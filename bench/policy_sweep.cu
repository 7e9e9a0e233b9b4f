// The default policy against a grid of others. A ratio under 1 names a policy that is faster on this GPU.
#include "support/agree.cuh"
#include "support/draw.cuh"
#include "support/pool.cuh"

#include <gpukit/elementwise.cuh>
#include <gpukit/minmax.cuh>

namespace bench {
namespace {

using gpukit::policy;
using gpukit::view;

template <class... Policies, class Call>
std::vector<contender> with_each(Call call) {
  const auto name = [](auto p) { return "<" + std::to_string(p.threads) + "," + std::to_string(p.unroll) + ">"; };
  return {{"gpukit", [=](int i) { call(gpukit::automatic{}, i); }},
          {name(Policies{}), [=](int i) { call(Policies{}, i); }}...};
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

void sweep_all(std::int64_t bytes) {
  sweep_reduce<float, gpukit::ops::sum>("sum", bytes);
  sweep_reduce<std::int8_t, gpukit::ops::argmax>("argmax", bytes);
  sweep_add(bytes);
}

} // namespace

void add_races() {
  for (const std::int64_t bytes : {256 * KiB, 4 * MiB, 32 * MiB, GiB}) sweep_all(bytes);
}

void draw_races() { sweep_all(any_bytes<float>()); }

} // namespace bench
