// A reduction and a transform in one call, beside a copy and a hand-written kernel.
#include "support/by_hand.cuh"
#include "support/jobs.cuh"
#include "support/layout.cuh"

#include <gpukit/elementwise.cuh>

namespace bench {
namespace {

using gpukit::view;
using std::int64_t;
constexpr int64_t large = 256 * MiB;

template <class Job, class T, class Out>
void run_with_gpukit(job_shape s, job_arrays<T, Out> arrays) {
  const auto x = view(arrays.x, s.slabs, s.height, s.across, s.width);
  const auto gain = [&] { return gpukit::broadcast(view(arrays.gain, s.width), x); };
  const auto bias = [&] { return gpukit::broadcast(view(arrays.bias, s.width), x); };
  const auto run = [&](const auto& input, const auto& results) {
    gpukit::reduce_then_transform(input, {1, 3}, results, Job::op(s.each()),
                                  view(arrays.out, s.slabs, s.height, s.across, s.width), Job{}, stream());
  };
  if constexpr (std::is_same_v<Job, quantise>) {
    run(x, view(arrays.kept, s.slabs, s.across));
  } else if constexpr (Job::broadcasts == 0) {
    run(x, gpukit::discard);
  } else if constexpr (Job::broadcasts == 1) {
    run(gpukit::zip(x, gain()), gpukit::discard);
  } else {
    run(gpukit::zip(x, gain(), bias()), gpukit::discard);
  }
}

/// Checks the very last output, which depends on all the elements of its result.
template <class Job, class T, class Out>
void require_last_output(job_shape s, job_arrays<T, Out> arrays) {
  std::vector<T> elements(s.each());
  const int64_t pitch = int64_t{s.across} * s.width;
  gpukit::check(cudaStreamSynchronize(stream()));
  gpukit::check(cudaMemcpy2D(elements.data(), s.width * sizeof(T),
                             arrays.x + s.size() - s.width - (s.height - 1) * pitch, pitch * sizeof(T),
                             s.width * sizeof(T), s.height, cudaMemcpyDefault));
  reals x;
  for (const float each : elements) x.push_back(each);
  const auto last = [](const auto* array, int64_t size) { return static_cast<float>(download(array + size - 1)); };
  const auto expected =
      static_cast<double>(Job::last_output(x, last(arrays.gain, s.width), last(arrays.bias, s.width)));
  const double error = (sizeof(Out) == 1 ? 0.07 : 0.005) * std::abs(expected) + (Job::broadcasts > 0 ? 1e-3 : 1e-7);
  require(std::abs(last(arrays.out, s.size()) - expected) <= error);
}

template <class Job, class T>
void race_job(const std::string& group, job_shape s, clock timed_by) {
  constexpr bool quantises = std::is_same_v<Job, quantise>;
  using out_type = std::conditional_t<quantises, __nv_fp8_e4m3, T>;
  const int64_t bytes = s.size() * (sizeof(T) + sizeof(out_type)) + (quantises ? s.results() * sizeof(float) : 0) +
                        Job::broadcasts * s.width * sizeof(T);
  const std::string name = group + ", " + Job::name + "/" + type_text<T>() + " " +
                           gpukit::detail::to_string({s.slabs, s.height, s.across, s.width});
  add_race(name, timed_by, bytes < large ? ceiling::none : ceiling::copy, bytes, [=](const race& r) {
    const pool<T> x(s.size());
    const pool<T> gain(s.width, 0, 0);
    const pool<T> bias(s.width, 0, 0);
    const pool<out_type> out(s.size());
    const pool<float> kept(s.results(), 0, 0);
    const auto arrays = [&](int i) {
      return job_arrays<T, out_type>{x[i], gain[0], bias[0], out[i], quantises ? kept[0] : nullptr};
    };
    const std::vector<contender> contenders{{"gpukit", [&](int i) { run_with_gpukit<Job>(s, arrays(i)); }},
                                            {"by hand", [&](int i) { run_by_hand<Job>(s, arrays(i)); }}};
    for (const contender& who : contenders) {
      gpukit::check(cudaMemsetAsync(out[0] + s.size() - 1, 0xFF, sizeof(out_type), stream())); // a NaN
      who.run(0);
      require_last_output<Job>(s, arrays(0));
    }
    r.run(contenders, {Job::name, type_text<T>(), {s.slabs, s.height, s.across, s.width}, {1, 3}});
  });
}

template <class T>
void race_jobs(const std::string& group, int height, int across, int width, int slabs = 0,
               clock timed_by = clock::stream) {
  if (slabs == 0) slabs = static_cast<int>(to_fill(large, int64_t{height} * across * width * sizeof(T)));
  race_job<softmax, T>(group, {slabs, height, across, width}, timed_by);
  race_job<rms_norm, T>(group, {slabs, height, across, width}, timed_by);
  race_job<layer_norm, T>(group, {slabs, height, across, width}, timed_by);
  race_job<quantise, T>(group, {slabs, height, across, width}, timed_by);
}

template <class T>
void race_shapes() {
  for (const int length : {128, 129, 257, 768, 1000, 4096, 4099, 12288, 32768}) race_jobs<T>("rows", 1, 1, length);
  for (const int length : {2, 3, 8, 17, 32, 64, 100, 127}) race_jobs<T>("short rows", 1, 1, length);
  for (const int length : {50257, 128256, static_cast<int>(512 * KiB / sizeof(T))})
    race_jobs<T>("long rows", 1, 1, length);
  for (const int height : {8, 64, 256}) race_jobs<T>("columns", height, 4096, 1);
  race_jobs<T>("blocks", 128, 32, 128);
  race_jobs<T>("two passes", 4096, 4096, 1);
  race_jobs<T>("two passes", 1, 1, 1 << 22);
  for (const int rows : {1, 64}) {
    for (const clock timed_by : {clock::stream, clock::graph}) {
      for (const int length : {4096, 131072})
        race_jobs<T>("few rows, " + clock_text(timed_by), 1, 1, length, rows, timed_by);
    }
  }
}

template <class T>
void draw_shapes() {
  race_jobs<T>("rows", 1, 1, log_between(128, 32768));
  race_jobs<T>("short rows", 1, 1, log_between(2, 127));
  race_jobs<T>("long rows", 1, 1, log_between(32768, 512 * KiB / sizeof(T)));
  race_jobs<T>("columns", log_between(2, 256), log_between(64, 100000), 1);
  race_jobs<T>("two passes", log_between(1000, 10000), log_between(64, 10000), 1);
}

struct updated {
  __host__ __device__ float operator()(float x, float step) const { return x - step / 1024; }
};

struct squared {
  __host__ __device__ float operator()(float x) const { return x * x; }
};

struct as_it_is {
  __host__ __device__ float operator()(float x) const { return x; }
};

/// The peer is the two separate calls.
template <class Out, class Input, class F, class Op>
void race_whole(const std::string& name, int64_t n, int64_t bytes_each, Input input, F f, Op op) {
  add_race("transform, then reduce/" + name + " " + std::to_string(n), clock::stream, ceiling::copy, n * bytes_each,
           [=](const race& r) {
             const pool<float> x(n);
             const pool<float> y(n);
             const pool<Out> out(n);
             const pool<float> results(2, 0, 0);
             const auto ours = [&](int i) {
               gpukit::transform_then_reduce(input(view(x[i], n), view(y[i], n)), view(out[i], n), f, results[0], op,
                                             stream());
             };
             const auto apart = [&](int i) {
               gpukit::transform(input(view(x[i], n), view(y[i], n)), view(out[i], n), f, stream());
               gpukit::reduce_into(view(out[i], n), results[0] + 1, op, stream());
             };
             ours(0);
             const float last = download(out[0] + n - 1);
             apart(0);
             require(last == static_cast<float>(download(out[0] + n - 1)) &&
                     std::abs(download(results[0]) / download(results[0] + 1) - 1) < 1e-5);
             r.run({{"gpukit", ours}, {"two calls", apart}});
           });
}

void race_wholes(int64_t n) {
  race_whole<float>(
      "update with its norm", n, 12, [](auto x, auto y) { return gpukit::zip(x, y); }, updated{},
      ops::mapped(squared{}, ops::sum{}));
  race_whole<__nv_bfloat16>(
      "cast with its largest magnitude", n, 6, [](auto x, auto) { return x; }, as_it_is{},
      ops::mapped(quantise::magnitude{}, ops::max{}));
}

} // namespace

void add_races() {
  race_shapes<__nv_bfloat16>();
  race_shapes<__half>();
  race_shapes<float>();
  for (const int64_t n : {large / 4, large + 3}) race_wholes(n);
}

void draw_races() {
  draw_shapes<__nv_bfloat16>();
  draw_shapes<__half>();
  draw_shapes<float>();
  race_wholes(between(large / 4, large));
}

} // namespace bench
