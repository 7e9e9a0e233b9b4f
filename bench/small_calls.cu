// What a call costs the host, beside the launch of a kernel that does nothing.
#include "support/peers.cuh"

#include <gpukit/elementwise.cuh>
#include <gpukit/reduce.cuh>

namespace bench {
namespace {

using gpukit::view;

__global__ void do_nothing(const float*) { gpukit::detail::wait_for_previous_kernel(); }

/// It may start early, which also costs the host least.
void launch_bare(const float* argument) {
  cudaLaunchAttribute early{};
  early.id = cudaLaunchAttributeProgrammaticStreamSerialization;
  early.val.programmaticStreamSerializationAllowed = 1;
  const cudaLaunchConfig_t config{dim3(1), dim3(256), 0, stream(), &early, 1};
  gpukit::check(cudaLaunchKernelEx(&config, do_nothing, argument));
}

void race_host_time(std::int64_t bytes, bool adds) {
  const std::string name = std::string("host time, ") + (adds ? "add" : "reduce_into") + "/f32 " + size_text(bytes);
  add_race(name, clock::submit, ceiling::none, bytes, [=](const race& r) {
    const std::int64_t n = bytes / sizeof(float);
    const pool<float> a(n);
    const pool<float> b(n);
    const pool<float> out(n);
    const auto ours = [&](int i) {
      if (adds) gpukit::add(view(a[i], n), view(b[i], n), view(out[i], n), stream());
      if (!adds) gpukit::reduce_into(view(a[i], n), out[i], gpukit::ops::sum{}, stream());
    };
    ours(0);
    const float first = download(out[0]);
    cub_sum(a[0], n, out[0]);
    require(adds ? first == download(a[0]) + download(b[0]) : agree(first, download(out[0]), n));
    r.run({{"gpukit", ours}, {"a bare launch", [&](int i) { launch_bare(a[i]); }}});
  });
}

} // namespace

void add_races() {
  for (const bool adds : {true, false}) {
    for (std::int64_t bytes = 4 * KiB; bytes <= 4 * MiB; bytes *= 4) race_host_time(bytes, adds);
  }
}

void draw_races() {
  for (const bool adds : {true, false}) race_host_time(4 * log_between(KiB, MiB), adds);
}

} // namespace bench
