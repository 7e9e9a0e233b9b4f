// Many arrays in one launch, beside a launch for each, and beside CUB's batched copy.
#include "support/lengths.cuh"
#include "support/peers.cuh"

#include <gpukit/concat.cuh>

#include <cub/device/device_memcpy.cuh>

#include <numeric>

namespace bench {
namespace {

using gpukit::view;
using std::int64_t;
namespace ops = gpukit::ops;

struct cut_up {
  std::string name;
  std::vector<int64_t> sizes;
  bool is_aligned; ///< to 256 bytes, as by an allocator

  [[nodiscard]] int64_t total() const { return std::accumulate(sizes.begin(), sizes.end(), int64_t{0}); }
  [[nodiscard]] int64_t count() const { return static_cast<int64_t>(sizes.size()); }
};

/// The weights of a transformer with 24 layers of width 768.
cut_up model() {
  constexpr int64_t w = 768;
  std::vector<int64_t> sizes{50257 * w, 1024 * w, w, w};
  for (int layer = 0; layer < 24; ++layer)
    sizes.insert(sizes.end(), {w, w, 3 * w * w, 3 * w, w * w, w, w, w, 4 * w * w, 4 * w, 4 * w * w, w});
  return {"a model's " + std::to_string(sizes.size()), sizes, true};
}

/// Sizes from one element up, evenly on a logarithmic scale, with a little over 2^26 in all.
cut_up mixed(int count, bool is_aligned) {
  std::vector<int64_t> sizes(count);
  for (int64_t& size : sizes) size = log_between(1, 1e9 / count);
  const int64_t drawn = std::accumulate(sizes.begin(), sizes.end(), int64_t{0});
  for (int64_t& size : sizes) size = (size << 26) / drawn + 1;
  return {std::to_string(count) + (is_aligned ? " aligned" : " at any offset"), sizes, is_aligned};
}

template <class T>
class tensors {
public:
  explicit tensors(const cut_up& cuts) : memory_(cuts.total() + 512 * cuts.count(), 0, 0) {
    T* next = memory_[0];
    for (const int64_t size : cuts.sizes) {
      spans.emplace_back(next + (cuts.is_aligned ? 0 : between(0, 15)), size);
      next += (size + 15 + 255) / 256 * 256;
    }
  }

  [[nodiscard]] auto all() const { return gpukit::concat(spans); }
  [[nodiscard]] float last() const { return static_cast<float>(download(&spans.back().back())); }

  std::vector<cuda::std::span<T>> spans;

private:
  pool<T> memory_;
};

struct square {
  __host__ __device__ float operator()(float x) const { return x * x; }
};

struct same {
  template <class T>
  __device__ T operator()(T x) const {
    return x;
  }
};

struct adam {
  __host__ __device__ cuda::std::tuple<float, float, float> operator()(float p, float g, float m, float v) const {
    m = 0.9F * m + 0.1F * g;
    v = 0.999F * fabsf(v) + 0.001F * g * g;
    return {p - 1e-3F * m * rsqrtf(v + 1e-8F), m, v};
  }
};

template <class T>
void race_norms(const std::string& group, const cut_up& cuts, bool is_for_each, clock timed_by = clock::stream) {
  add_race(group + "/" + type_text<T>() + " " + cuts.name, timed_by,
           timed_by == clock::stream ? ceiling::read : ceiling::none, cuts.total() * sizeof(T), [=](const race& r) {
             const tensors<T> in(cuts);
             const auto squares = gpukit::map(in.all(), square{});
             const pool<float> out(2 * cuts.count(), 0, 0);
             const auto ours = [&](int) {
               if (is_for_each) return gpukit::reduce_each(squares, view(out[0], cuts.count()), ops::sum{}, stream());
               gpukit::reduce_into(squares, out[0], ops::sum{}, stream());
             };
             const auto one_by_one = [&](int) {
               float* next = out[0] + cuts.count();
               for (const auto span : in.spans)
                 cub_reduce(span.data(), span.size(), next++, cuda::std::plus<>{}, square{}, 0.F);
             };
             ours(0);
             one_by_one(0);
             std::vector<float> found(2 * cuts.count());
             gpukit::check(cudaStreamSynchronize(stream()));
             gpukit::check(cudaMemcpy(found.data(), out[0], found.size() * sizeof(float), cudaMemcpyDefault));
             const auto theirs = found.begin() + cuts.count();
             const auto near = [](double a, double b) { return std::abs(a - b) <= 1e-4 * b; };
             require(is_for_each ? std::equal(found.begin(), theirs, theirs, near)
                                 : near(found[0], std::accumulate(theirs, found.end(), 0.0)));
             r.run({{"gpukit", ours}, {"CUB for each", one_by_one}},
                   timed_by == clock::stream ? work{"norms", type_text<T>(), cuts.sizes, {}} : work{});
           });
}

template <class T>
void race_packing(const cut_up& cuts, bool packs) {
  const std::string name = (packs ? "concat, packing/" : "concat, unpacking/") + type_text<T>() + " " + cuts.name;
  add_race(name, clock::stream, ceiling::copy, 2 * cuts.total() * sizeof(T), [=](const race& r) {
    const tensors<T> parts(cuts);
    const pool<T> memory(cuts.total(), 0, 0);
    const auto flat = view(memory[0], cuts.total());
    const auto all = parts.all();
    const auto ours = [&](int) {
      packs ? gpukit::transform(all, flat, same{}, stream()) : gpukit::transform(flat, all, same{}, stream());
    };
    ours(0);

    std::vector<T*> own;
    std::vector<T*> in_flat;
    std::vector<unsigned> bytes;
    T* next = memory[0];
    for (const auto span : parts.spans) {
      if (own.size() % 50 == 0) require(same_bytes(span.data(), next, span.size_bytes()));
      own.push_back(span.data());
      in_flat.push_back(std::exchange(next, next + span.size()));
      bytes.push_back(span.size_bytes());
    }
    const device_memory from = upload(packs ? own : in_flat);
    const device_memory to = upload(packs ? in_flat : own);
    const device_memory sizes = upload(bytes);
    const auto theirs = [&](int) {
      run_cub(cuts.count(), [&](void* scratch, std::size_t& room, int count) {
        return cub::DeviceMemcpy::Batched(scratch, room, reinterpret_cast<T**>(from.get()),
                                          reinterpret_cast<T**>(to.get()), reinterpret_cast<unsigned*>(sizes.get()),
                                          count, stream());
      });
    };
    r.run({{"gpukit", ours}, {"CUB", theirs}});
  });
}

void race_adam(const std::string& group, const cut_up& cuts, clock timed_by = clock::stream) {
  add_race(group + "/f32 " + cuts.name, timed_by, timed_by == clock::stream ? ceiling::copy : ceiling::none,
           7 * cuts.total() * sizeof(float), [=](const race& r) {
             const tensors<float> p(cuts);
             const tensors<float> g(cuts);
             const tensors<float> m(cuts);
             const tensors<float> v(cuts);
             const auto lists = std::tuple(p.all(), m.all(), v.all());
             const auto in = gpukit::zip(std::get<0>(lists), g.all(), std::get<1>(lists), std::get<2>(lists));
             const auto out = gpukit::zip(std::get<0>(lists), std::get<1>(lists), std::get<2>(lists));
             const auto ours = [&](int) { gpukit::transform(in, out, adam{}, stream()); };
             const auto [new_p, new_m, new_v] = adam{}(p.last(), g.last(), m.last(), v.last());
             ours(0);
             require(std::abs(p.last() - new_p) + std::abs(m.last() - new_m) + std::abs(v.last() - new_v) < 1e-5);
             r.run({{"gpukit", ours}});
           });
}

/// The first call also checks the arrays and copies the list to the GPU.
void race_building(const cut_up& cuts) {
  add_race(
      "concat, host time to build and call/f32 " + cuts.name, clock::submit, ceiling::none, GiB, [=](const race& r) {
        const tensors<float> in(cuts);
        const pool<float> out(1, 0, 0);
        r.run({{"gpukit",
                [&](int) { gpukit::reduce_into(gpukit::map(in.all(), square{}), out[0], ops::sum{}, stream()); }}});
      });
}

void race_all(const cut_up& cuts) {
  race_norms<float>("concat, norm", cuts, false);
  race_norms<float>("concat, norm of each", cuts, true);
  for (const bool packs : {true, false}) race_packing<float>(cuts, packs);
  race_adam("concat, Adam step", cuts);
}

} // namespace

void add_races() {
  race_all(model());
  for (const int count : {10, 300, 5000}) {
    for (const bool is_aligned : {true, false}) race_all(mixed(count, is_aligned));
  }
  race_norms<__nv_bfloat16>("concat, norm", model(), false);
  race_packing<__nv_bfloat16>(model(), true);
  race_norms<float>("concat, host time for a norm", model(), false, clock::submit);
  race_adam("concat, host time for an Adam step", model(), clock::submit);
  race_building(model());
}

void draw_races() { race_all(mixed(static_cast<int>(log_between(10, 5000)), between(0, 1) == 0)); }

} // namespace bench
