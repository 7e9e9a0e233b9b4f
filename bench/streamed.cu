#include "support/peers.cuh"

#include <gpukit/streamed.cuh>

#include <cub/device/device_transform.cuh>

namespace bench {
namespace {

using gpukit::view;
constexpr std::int64_t bytes = 2 * GiB;
constexpr std::int64_t n = bytes / sizeof(float);

void copy(float* to, const float* from) {
  gpukit::check(cudaMemcpyAsync(to, from, bytes, cudaMemcpyDefault, stream()));
}

std::shared_ptr<float> host_copy(const float* device, bool pinned) {
  float* data = nullptr;
  if (pinned) gpukit::check(cudaMallocHost(&data, bytes));
  const auto array = pinned ? std::shared_ptr<float>(data, cudaFreeHost)
                            : std::shared_ptr<float>(new float[n], std::default_delete<float[]>());
  copy(array.get(), device);
  gpukit::check(cudaStreamSynchronize(stream()));
  return array;
}

// The peers' GPU memory is allocated beforehand, and gpukit's inside its calls.

void race_reduce(bool pinned) {
  add_race(
      std::string("streamed sum/f32 2GiB ") + (pinned ? "pinned" : "pageable"), clock::host, ceiling::none, bytes,
      [=](const race& r) {
        const pool<float> device(n);
        const pool<float> total(1);
        const auto host = host_copy(device[0], pinned);
        const auto ours = [&](int) { return gpukit::streamed::reduce(view(host.get(), n), gpukit::ops::sum{}); };
        const auto upload = [&](int) { copy(device[0], host.get()); };
        const auto theirs = [&](int) { return upload(0), cub_sum(device[0], n, total[0]), download(total[0]); };
        require(close(ours(0), theirs(0), n));
        r.run({{"gpukit", ours}, pinned ? contender{"upload alone", upload} : contender{"upload, then CUB", theirs}});
      });
}

void race_add(bool pinned) {
  add_race(std::string("streamed add/f32 2GiB ") + (pinned ? "pinned" : "pageable"), clock::host, ceiling::none,
           3 * bytes, [=](const race& r) {
             const pool<float> x(n);
             const pool<float> y(n);
             const auto a = host_copy(x[0], pinned);
             const auto b = host_copy(y[0], pinned);
             const auto out = host_copy(y[0], pinned);
             const auto ours = [&](int) {
               gpukit::streamed::transform(gpukit::zip(view(a.get(), n), view(b.get(), n)), view(out.get(), n),
                                           gpukit::plus{});
             };
             const auto theirs = [&](int) {
               copy(x[0], a.get());
               copy(y[0], b.get());
               gpukit::check(cub::DeviceTransform::Transform(cuda::std::make_tuple(x[0], y[0]), x[0], n, gpukit::plus{},
                                                             stream()));
               copy(out.get(), x[0]);
             };
             ours(0);
             for (std::int64_t i = n - 1; i >= 0; i -= 1009) require(out.get()[i] == a.get()[i] + b.get()[i]);
             r.run({{"gpukit", ours}, {"in, CUB, out", theirs}});
           });
}

} // namespace

void add_races() {
  for (const bool pinned : {true, false}) race_reduce(pinned);
  for (const bool pinned : {true, false}) race_add(pinned);
}

} // namespace bench
