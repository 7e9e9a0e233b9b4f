// The greatest element of an array that is sharded over every GPU of this host, with one thread for each.
#include <gpukit/minmax.cuh>
#include <gpukit/nccl.cuh>

#include <thrust/device_vector.h>

#include <cstdio>
#include <future>

int main() try {
  int ranks = 0;
  gpukit::check(cudaGetDeviceCount(&ranks));
  std::vector<ncclComm_t> comms(ranks);
  if (const ncclResult_t code = ncclCommInitAll(comms.data(), ranks, nullptr); code != ncclSuccess) {
    throw gpukit::nccl_error(code);
  }

  constexpr std::int64_t each = 1'000'000;
  const auto run = [&](int rank) {
    gpukit::check(cudaSetDevice(rank));
    thrust::device_vector<int> shard(each, 0);
    shard[42] = 1 + rank;
    return gpukit::nccl::reduce(shard, gpukit::ops::argmax{}, comms[rank]);
  };
  std::vector<std::future<gpukit::arg_result<int>>> results;
  for (int rank = 0; rank < ranks; ++rank) results.push_back(std::async(std::launch::async, run, rank));

  bool right = true;
  for (int rank = 0; rank < ranks; ++rank) {
    const auto [value, index] = results[rank].get();
    std::printf("rank %d of %d: the greatest is %d, at %lld\n", rank, ranks, value, static_cast<long long>(index));
    right = right && index == (ranks - 1) * each + 42;
  }
  for (ncclComm_t comm : comms) ncclCommDestroy(comm);
  return right ? 0 : 1;
} catch (const std::exception& error) {
  std::fprintf(stderr, "This example needs a GPU: %s\n", error.what());
  return 1;
}
