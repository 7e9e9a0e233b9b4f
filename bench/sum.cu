#include "support/peers.cuh"

#include <gpukit/reduce.cuh>

#include <thrust/execution_policy.h>
#include <thrust/iterator/zip_iterator.h>
#include <thrust/reduce.h>

namespace bench {
namespace {

using gpukit::view;
using gpukit::ops::sum;

template <class T, class Count = int>
void race_sum(const std::string& group, std::int64_t bytes, clock timed_by, int offset = 0) {
  const std::string name = group + "/" + array_text(type_text<T>(), bytes, offset);
  add_race(name, timed_by, ceiling::read, bytes, [=](const race& r) {
    using result = gpukit::result_t<sum, T>;
    const std::int64_t n = bytes / sizeof(T);
    const pool<T> in(n, offset);
    const device_memory memory = allocate(sizeof(result));
    auto* const out = reinterpret_cast<result*>(memory.get());
    cub_sum<Count>(in[0], n, out);
    require(agree(gpukit::sum(view(in[0], n), stream()), download(out), n));

    const bool waits = timed_by == clock::host;
    // To wait for a value, the peer writes it straight to pinned memory.
    result* peer_out = out;
    if (waits) gpukit::check(cudaMallocHost(&peer_out, sizeof(result)));
    const std::unique_ptr<result, gpukit::detail::destroy_with<cudaFreeHost>> pinned(waits ? peer_out : nullptr);
    const auto finish = [=] { gpukit::check(waits ? cudaStreamSynchronize(stream()) : cudaSuccess); };
    std::vector<contender> all{{"gpukit", [&](int i) { gpukit::reduce_into(view(in[i], n), out, sum{}, stream()); }},
                               {"CUB", [&](int i) { cub_sum<Count>(in[i], n, peer_out), finish(); }}};
    if (waits) all[0].run = [&](int i) { gpukit::sum(view(in[i], n), stream()); };
#if CUB_VERSION >= 300200
    if constexpr (std::is_same_v<T, float> && std::is_same_v<Count, int>) {
      const auto atomic = cuda::execution::determinism::not_guaranteed;
      all.push_back({"CUB atomic", [&](int i) { cub_sum(in[i], n, out, atomic), finish(); }});
    }
#endif
    r.run(all, {"sum", type_text<T>(), {n}, {0}});
  });
}

template <class T>
void race_thrust(std::int64_t bytes) {
  add_race("waiting sum/" + type_text<T>() + " " + size_text(bytes), clock::host, ceiling::none, bytes,
           [=](const race& r) {
             const std::int64_t n = bytes / sizeof(T);
             const pool<T> in(n);
             const auto ours = [&](int i) { return gpukit::sum(view(in[i], n), stream()); };
             const auto theirs = [&](int i) {
               return thrust::reduce(with_ready_scratch(), in[i], in[i] + n, gpukit::result_t<sum, T>{});
             };
             require(agree(ours(0), theirs(0), n));
             r.run({{"gpukit", ours}, {"Thrust", theirs}});
           });
}

/// Integers multiply as unsigned where a signed product could overflow.
template <class T>
struct product {
  using integer = std::conditional_t<(sizeof(T) < 4), int, std::conditional_t<sizeof(T) == 4, unsigned, std::uint64_t>>;
  using type = std::conditional_t<is_real<T>, gpukit::result_t<sum, T>, integer>;

  __host__ __device__ type operator()(T a, T b) const { return static_cast<type>(a) * static_cast<type>(b); }

  template <class Pair>
  __host__ __device__ type operator()(const Pair& both) const {
    return (*this)(cuda::std::get<0>(both), cuda::std::get<1>(both));
  }
};

template <class T>
void race_dot(const std::string& group, std::int64_t bytes, int offset = 0) {
  const std::string name = group + "/" + array_text(type_text<T>(), bytes, offset);
  add_race(name, clock::stream, ceiling::read, bytes, [=](const race& r) {
    using result = gpukit::result_t<sum, typename product<T>::type>;
    const std::int64_t n = bytes / 2 / sizeof(T);
    const pool<T> a(n, offset);
    const pool<T> b(n, 2 * offset);
    const device_memory memory = allocate(2 * sizeof(result));
    auto* const out = reinterpret_cast<result*>(memory.get());
    const auto ours = [&](int i) {
      gpukit::reduce_into(gpukit::map(gpukit::zip(view(a[i], n), view(b[i], n)), product<T>{}), out, sum{}, stream());
    };
    const auto theirs = [&](int i) {
      cub_reduce(thrust::make_zip_iterator(a[i], b[i]), n, out + 1, cuda::std::plus<>{}, product<T>{}, result{});
    };
    ours(0);
    theirs(0);
    require(agree(download(out), download(out + 1), n));
    r.run({{"gpukit", ours}, {"CUB", theirs}});
  });
}

} // namespace

void add_races() {
  for_each_type([](auto x) {
    for (const int offset : {0, 1}) race_sum<decltype(x)>("sum, 1 GiB", GiB, clock::stream, offset);
  });
  for_each_type([](auto x) {
    for (const std::int64_t bytes : small_sizes) race_sum<decltype(x)>("sum, small", bytes, clock::stream);
  });
  for (const std::int64_t bytes : small_sizes) race_sum<float>("sum of floats, small", bytes, clock::stream);
  for (const clock timed_by : {clock::stream, clock::graph, clock::host}) {
    const std::string group = std::string("sum, any size, ") + clock_text(timed_by);
    for (const std::int64_t bytes :
         {std::int64_t{4}, 4 * KiB, 16 * KiB, 64 * KiB, 256 * KiB, MiB, 4 * MiB, 24 * MiB, 200 * MiB}) {
      race_sum<float>(group, bytes, timed_by);
      race_sum<std::int8_t>(group, bytes, timed_by);
    }
    if (gpukit::current_device().memory_bytes > 24 * GiB) race_sum<float, std::int64_t>(group, 16 * GiB, timed_by);
  }
  for (const std::int64_t bytes : small_sizes) {
    race_thrust<std::int8_t>(bytes);
    race_thrust<float>(bytes);
  }
  for_each_type([](auto x) {
    for (const int offset : {0, 1}) race_dot<decltype(x)>("dot product, 1 GiB", GiB, offset);
  });
  for_each_type([](auto x) {
    for (const std::int64_t bytes : small_sizes) race_dot<decltype(x)>("dot product, small", bytes);
  });
}

void draw_races() {
  for_each_type([](auto x) {
    using T = decltype(x);
    const clock timed_by = any_clock();
    race_sum<T>("sum, " + clock_text(timed_by), any_bytes<T>(), timed_by, any_offset());
    race_dot<T>("dot product", 2 * any_bytes<T>(GiB), any_offset());
  });
  race_sum<float, std::int64_t>("sum, stream clock", any_bytes<float>(10 * GiB), clock::stream, any_offset());
}

} // namespace bench
