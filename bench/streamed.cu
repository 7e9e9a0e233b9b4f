#include "support/peers.cuh"

#include <gpukit/streamed.cuh>

#include <cub/device/device_transform.cuh>

namespace bench {
namespace {

using gpukit::view;

void copy(float* to, const float* from, std::int64_t n) {
  gpukit::check(cudaMemcpyAsync(to, from, n * sizeof(float), cudaMemcpyDefault, stream()));
}

std::shared_ptr<float> host_copy(const float* device, std::int64_t n, bool pinned) {
  float* data = nullptr;
  if (pinned) gpukit::check(cudaMallocHost(&data, n * sizeof(float)));
  const auto array = pinned ? std::shared_ptr<float>(data, cudaFreeHost)
                            : std::shared_ptr<float>(new float[n], std::default_delete<float[]>());
  copy(array.get(), device, n);
  gpukit::check(cudaStreamSynchronize(stream()));
  return array;
}

// The peers' GPU memory is allocated beforehand, and gpukit's inside its calls.

void race_reduce(std::int64_t bytes, bool pinned) {
  const std::int64_t n = bytes / sizeof(float);
  add_race("streamed sum/f32 " + size_text(bytes) + (pinned ? " pinned" : " pageable"), clock::host, ceiling::none,
           bytes, [=](const race& r) {
             const pool<float> device(n);
             const pool<float> total(1);
             const auto host = host_copy(device[0], n, pinned);
             const auto ours = [&](int) { return gpukit::streamed::reduce(view(host.get(), n), gpukit::ops::sum{}); };
             const auto upload = [&](int) { copy(device[0], host.get(), n); };
             const auto upload_alone = [&](int) { upload(0), gpukit::check(cudaStreamSynchronize(stream())); };
             const auto theirs = [&](int) { return upload(0), cub_sum(device[0], n, total[0]), download(total[0]); };
             require(agree(ours(0), theirs(0), n));
             r.run({{"gpukit", ours},
                    pinned ? contender{"upload alone", upload_alone} : contender{"upload, then CUB", theirs}});
           });
}

void race_add(std::int64_t bytes, bool pinned) {
  const std::int64_t n = bytes / sizeof(float);
  add_race("streamed add/f32 " + size_text(bytes) + (pinned ? " pinned" : " pageable"), clock::host, ceiling::none,
           3 * bytes, [=](const race& r) {
             const pool<float> x(n);
             const pool<float> y(n);
             const auto a = host_copy(x[0], n, pinned);
             const auto b = host_copy(y[0], n, pinned);
             const auto out = host_copy(y[0], n, pinned);
             const auto ours = [&](int) {
               gpukit::streamed::transform(gpukit::zip(view(a.get(), n), view(b.get(), n)), view(out.get(), n),
                                           gpukit::plus{});
             };
             const auto theirs = [&](int) {
               copy(x[0], a.get(), n);
               copy(y[0], b.get(), n);
               gpukit::check(cub::DeviceTransform::Transform(cuda::std::make_tuple(x[0], y[0]), x[0], n, gpukit::plus{},
                                                             stream()));
               copy(out.get(), x[0], n);
               gpukit::check(cudaStreamSynchronize(stream()));
             };
             ours(0);
             for (std::int64_t i = n - 1; i >= 0; i -= 1009) require(out.get()[i] == a.get()[i] + b.get()[i]);
             std::vector<contender> all{{"gpukit", ours}, {"in, CUB, out", theirs}};
             // What the link can do in both directions at once differs from host to host.
             const auto aside = gpukit::detail::make_stream();
             const auto copies_alone = [&](int) {
               gpukit::check(cudaMemcpyAsync(out.get(), y[0], bytes, cudaMemcpyDefault, aside.get()));
               copy(x[0], a.get(), n);
               copy(x[0], b.get(), n);
               for (cudaStream_t each : {aside.get(), stream()}) gpukit::check(cudaStreamSynchronize(each));
             };
             if (pinned) all.push_back({"the copies alone, at once", copies_alone});
             r.run(all);
           });
}

} // namespace

void add_races() {
  for (const bool pinned : {true, false}) race_reduce(2 * GiB, pinned);
  for (const bool pinned : {true, false}) race_add(2 * GiB, pinned);
  for (const std::int64_t bytes : {MiB, 10 * MiB, 100 * MiB}) {
    for (const bool pinned : {true, false}) race_reduce(bytes, pinned), race_add(bytes, pinned);
  }
}

void draw_races() {
  for (const bool pinned : {true, false}) {
    race_reduce(log_between(MiB, 256 * MiB) * 4, pinned);
    race_add(log_between(MiB, 64 * MiB) * 4, pinned);
  }
}

} // namespace bench
