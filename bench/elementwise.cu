#include "support/peers.cuh"

#include <gpukit/elementwise.cuh>

#include <cub/device/device_transform.cuh>
#include <cuda/functional>

namespace bench {
namespace {

using gpukit::view;

/// CUB takes its fastest kernel only if it is told that the functor's arguments may be copies.
template <class Out, class F, class... In>
void cub_transform(std::int64_t n, Out* out, F f, In*... in) {
  gpukit::check(cub::DeviceTransform::Transform(cuda::std::make_tuple(in...), out, n,
                                                cuda::proclaim_copyable_arguments(f), stream()));
}

/// With offsets, the peer is CUB's aligned add of as many bytes of floats.
template <class T>
void race_add(const std::string& group, std::int64_t bytes, clock timed_by, bool offset = false) {
  add_race(
      group + "/" + type_text<T>() + " " + size_text(bytes), timed_by, ceiling::none, 3 * bytes, [=](const race& r) {
        const std::int64_t n = bytes / sizeof(T);
        const pool<T> a(n, offset ? 1 : 0);
        const pool<T> b(n, offset ? 6 : 0);
        const pool<T> out(n, offset ? 3 : 0);
        const auto finish = [=] {
          gpukit::check(timed_by == clock::host ? cudaStreamSynchronize(stream()) : cudaSuccess);
        };
        const auto ours = [&](int i) {
          gpukit::add(view(a[i], n), view(b[i], n), view(out[i], n), stream()), finish();
        };
        {
          const pool<T> expected(n);
          cub_transform(n, expected[0], gpukit::plus{}, a[0], b[0]);
          ours(0);
          require(same_bytes(out[0], expected[0], bytes));
        }
        const auto floats = [](T* p, int by) { return reinterpret_cast<float*>(p - by); };
        const contender aligned{"CUB, aligned f32", [&](int i) {
                                  cub_transform(bytes / 4, floats(out[i], 3), gpukit::plus{}, floats(a[i], 1),
                                                floats(b[i], 6));
                                }};
        const contender same{"CUB", [&](int i) { cub_transform(n, out[i], gpukit::plus{}, a[i], b[i]), finish(); }};
        r.run({{"gpukit", ours}, offset ? aligned : same}, {"add", type_text<T>(), {n}, {}});
      });
}

template <class T>
void race_fill(std::int64_t bytes, int offset) {
  add_race("fill/" + array_text(type_text<T>(), bytes, offset), clock::stream, ceiling::copy, bytes,
           [=](const race& r) {
             const std::int64_t n = bytes / sizeof(T);
             const pool<T> out(n, offset);
             const auto ours = [&](int i) { gpukit::fill(view(out[i], n), 1, stream()); };
             ours(0);
             require(download(out[0]) == T(1) && same_bytes(out[0], out[0] + 1, bytes - sizeof(T)));
             r.run({{"gpukit", ours}});
           });
}

template <class Out>
struct total {
  template <class... In>
  __host__ __device__ Out operator()(In... x) const {
    return static_cast<Out>((static_cast<float>(x) + ...));
  }
};

template <class Out, class... In>
void race_transform(std::int64_t bytes) {
  constexpr std::int64_t element_bytes = (sizeof(Out) + ... + sizeof(In));
  const std::int64_t n = bytes / element_bytes + 1;
  const std::string name =
      "transform/" + ((type_text<In>() + " ") + ...) + "to " + type_text<Out>() + ", " + std::to_string(n);
  add_race(name, clock::stream, ceiling::copy, n * element_bytes, [=](const race& r) {
    const std::tuple<pool<In>...> inputs{pool<In>(n)...};
    const pool<Out> out(n);
    const pool<Out> peer_out(n);
    const auto ours = [&](int i) {
      std::apply(
          [&](const auto&... in) {
            gpukit::transform(gpukit::zip(view(in[i], n)...), view(out[i], n), total<Out>{}, stream());
          },
          inputs);
    };
    const auto theirs = [&](int i) {
      std::apply([&](const auto&... in) { cub_transform(n, peer_out[i], total<Out>{}, in[i]...); }, inputs);
    };
    ours(0);
    theirs(0);
    require(same_bytes(out[0], peer_out[0], n * sizeof(Out)));
    r.run({{"gpukit", ours}, {"CUB", theirs}});
  });
}

template <class T, class Out>
void race_broadcast(std::int64_t bytes, std::int64_t channels, std::int64_t inner) {
  const std::int64_t outer = bytes / (sizeof(T) + sizeof(Out)) / channels / inner + 1;
  const std::int64_t n = outer * channels * inner;
  const std::string name = "broadcast/" + type_text<T>() + " to " + type_text<Out>() + " " + std::to_string(outer) +
                           " x " + std::to_string(channels) + " x " + std::to_string(inner);
  add_race(name, clock::stream, ceiling::copy, n * (sizeof(T) + sizeof(Out)), [=](const race& r) {
    const pool<T> in(n);
    const pool<Out> bias(channels);
    const pool<Out> out(n);
    const auto ours = [&](int i) {
      const auto input = view(in[i], outer, channels, inner);
      gpukit::add(input, gpukit::broadcast(view(bias[0], channels), input, 1), view(out[i], outer, channels, inner),
                  stream());
    };
    ours(0);
    for (const std::int64_t i : {n / 3, n - 1}) {
      require(download(out[0] + i) ==
              gpukit::plus{}(Out(download(in[0] + i)), download(bias[0] + i / inner % channels)));
    }
    r.run({{"gpukit", ours}});
  });
}

template <class Bytes>
void race_transforms(Bytes bytes) {
  race_transform<std::uint8_t, bool>(bytes());
  race_transform<float, std::uint8_t>(bytes());
  race_transform<std::int8_t, float>(bytes());
  race_transform<__half, float, __nv_bfloat16>(bytes());
  race_transform<float, std::uint8_t, short, float>(bytes());
  race_transform<double, std::uint8_t, __half, int, double>(bytes());
}

void race_broadcasts(std::int64_t bytes, std::int64_t channels, std::int64_t inner) {
  race_broadcast<float, float>(bytes, channels, inner);
  race_broadcast<std::uint8_t, float>(bytes, channels, inner);
  race_broadcast<__half, __half>(bytes, channels, inner);
  race_broadcast<std::uint8_t, std::uint8_t>(bytes, channels, inner);
}

} // namespace

void add_races() {
  for_each_type([](auto x) { race_add<decltype(x)>("add, 1 GiB an array", GiB, clock::stream); });
  for_each_type([](auto x) { race_add<decltype(x)>("add, each array offset", GiB, clock::stream, true); });
  for (const clock timed_by : {clock::stream, clock::graph, clock::host}) {
    const std::string group = std::string("add, any size, ") + clock_text(timed_by);
    for (const std::int64_t bytes :
         {std::int64_t{4}, 4 * KiB, 16 * KiB, 64 * KiB, 256 * KiB + 4, MiB, 4 * MiB, 24 * MiB, 200 * MiB}) {
      race_add<float>(group, bytes, timed_by);
      race_add<std::int8_t>(group, bytes, timed_by);
    }
  }
  for_each_type([](auto x) { race_fill<decltype(x)>(GiB, 1); });
  race_transforms([] { return 2 * GiB; });
  for (const auto& [channels, inner] : {std::pair{3, 1}, {3, 224 * 224}, {4096, 1}, {1001, 1}, {256, 49}}) {
    race_broadcasts(2 * GiB, channels, inner);
  }
}

void draw_races() {
  for_each_type([](auto x) {
    using T = decltype(x);
    const clock timed_by = any_clock();
    race_add<T>("add, " + clock_text(timed_by), any_bytes<T>(10 * GiB), timed_by);
    race_add<T>("add, each array offset", any_bytes<double>(), clock::stream, true);
    race_fill<T>(2 * any_bytes<T>(5 * GiB), any_offset());
  });
  race_transforms([] { return any_bytes<char>(); });
  for (int i = 0; i < 3; ++i) race_broadcasts(any_bytes<char>(), log_between(2, 5000), log_between(1, 5000));
}

} // namespace bench
