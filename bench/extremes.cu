#include "support/peers.cuh"

#include <gpukit/elementwise.cuh>
#include <gpukit/minmax.cuh>

#include <thrust/execution_policy.h>
#include <thrust/extrema.h>

namespace bench {
namespace {

using gpukit::view;
namespace ops = gpukit::ops;

template <class T>
void race_minmax(const std::string& group, std::int64_t bytes, int offset = 0) {
  const std::string name = group + "/" + array_text(type_text<T>(), bytes, offset);
  add_race(name, clock::stream, ceiling::read, bytes, [=](const race& r) {
    using range = gpukit::minmax_result<T>;
    const std::int64_t n = bytes / sizeof(T);
    const pool<T> in(n, offset);
    const device_memory memory = allocate(2 * sizeof(range));
    auto* const out = reinterpret_cast<range*>(memory.get());
    const range nothing = ops::minmax{}.for_element<T>().identity();
    const auto ours = [&](int i) { gpukit::reduce_into(view(in[i], n), out, ops::minmax{}, stream()); };
    const auto theirs = [&](int i) { cub_reduce(in[i], n, out + 1, range_of<T>{}, range_of<T>{}, nothing); };
    ours(0);
    theirs(0);
    require(same_bytes(out, out + 1, sizeof(range)));
    r.run({{"gpukit", ours}, {"CUB fused", theirs}}, {"minmax", type_text<T>(), {n}, {0}});
  });
}

/// Over as many of the type's values as fit.
template <class T>
struct ramp {
  double step;
  __device__ T operator()(std::int64_t i) const {
    const double scale = is_real<T> || std::is_same_v<T, bool> ? 1.99 : std::ldexp(0.99, 8 * sizeof(T) - 1);
    return std::is_same_v<T, bool> ? T(i * step > 0.5) : static_cast<T>(scale * (2 * i * step - 1));
  }
};

/// CUB has no argminmax, so its ArgMax alone is the peer of all three.
template <class T, class Op>
void race_arg(const std::string& group, std::int64_t bytes, const std::string& data) {
  const std::string name = group + "/" + type_text<T>() + " " + size_text(bytes) + " " + data;
  add_race(name, clock::stream, ceiling::read, bytes, [=](const race& r) {
    const std::int64_t n = bytes / sizeof(T);
    const pool<T> in(n, data == "random, offset" ? 1 : 0);
    if (data == "sorted" || data == "constant") {
      gpukit::transform(gpukit::indices(n), view(in[0], n), ramp<T>{data == "sorted" ? 1. / n : 0}, stream());
    }
    const device_memory memory = allocate(256);
    auto* const out = reinterpret_cast<gpukit::result_t<Op, T>*>(memory.get());
    auto* const peer = reinterpret_cast<gpukit::arg_result<T>*>(memory.get() + 128);
    const auto ours = [&](int i) { gpukit::reduce_into(view(in[i], n), out, Op{}, stream()); };
    const auto theirs = [&](int i) {
      run_cub(n, [&](void* scratch, std::size_t& room, int count) {
        return cub::DeviceReduce::ArgMax(scratch, room, in[i], &peer->value, &peer->index, count, stream());
      });
    };
    ours(0);
    theirs(0);
    const auto [low, high] = gpukit::argminmax(view(in[0], n), stream());
    const std::int64_t first = download(reinterpret_cast<gpukit::arg_result<T>*>(out)).index;
    require(high.index == download(peer).index && first == (std::is_same_v<Op, ops::argmax> ? high.index : low.index));
    const bool is_plain = std::is_same_v<Op, ops::argmax> && data.starts_with("random");
    r.run({{"gpukit", ours}, {"CUB ArgMax", theirs}}, is_plain ? work{"argmax", type_text<T>(), {n}, {0}} : work{});
  });
}

template <class Op>
void race_args(const std::string& op) {
  for_each_type([&](auto x) {
    for (const char* data : {"random, offset", "sorted", "constant"})
      race_arg<decltype(x), Op>(op + ", 1 GiB", GiB, data);
  });
  for_each_type([&](auto x) {
    for (const std::int64_t bytes : small_sizes) race_arg<decltype(x), Op>(op + ", small", bytes, "random");
  });
}

template <class T>
void race_thrust(std::int64_t bytes) {
  add_race("waiting argminmax/" + type_text<T>() + " " + size_text(bytes), clock::host, ceiling::none, bytes,
           [=](const race& r) {
             const std::int64_t n = bytes / sizeof(T);
             const pool<T> in(n);
             const auto ours = [&](int i) { return gpukit::argminmax(view(in[i], n), stream()); };
             const auto theirs = [&](int i) { return thrust::minmax_element(with_ready_scratch(), in[i], in[i] + n); };
             require(ours(0).min.index == theirs(0).first - in[0]);
             r.run({{"gpukit", ours}, {"Thrust", theirs}});
           });
}

} // namespace

void add_races() {
  for_each_type([](auto x) {
    for (const int offset : {0, 1}) race_minmax<decltype(x)>("minmax, 1 GiB", GiB, offset);
  });
  for_each_type([](auto x) {
    for (const std::int64_t bytes : small_sizes) race_minmax<decltype(x)>("minmax, small", bytes);
  });
  race_args<ops::argmin>("argmin");
  race_args<ops::argmax>("argmax");
  race_args<ops::argminmax>("argminmax");
  for (const std::int64_t bytes : small_sizes) {
    race_thrust<std::int8_t>(bytes);
    race_thrust<float>(bytes);
  }
}

void draw_races() {
  for_each_type([](auto x) {
    using T = decltype(x);
    race_minmax<T>("minmax", any_bytes<T>(), any_offset());
    race_arg<T, ops::argmin>("argmin", any_bytes<T>(), "random, offset");
    race_arg<T, ops::argmax>("argmax", any_bytes<T>(), "random");
    race_arg<T, ops::argminmax>("argminmax", any_bytes<T>(), "random, offset");
  });
}

} // namespace bench
