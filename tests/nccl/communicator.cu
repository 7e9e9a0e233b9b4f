// On a real communicator of as many GPUs as there are.
#include "../support/reference.cuh"
#include "../support/rejects.cuh"

#include <gpukit/nccl.cuh>

#include <future>

TEST_CASE("nccl::reduce gives every rank the whole, and a refused call leaves the communicator usable",
          "[gpu][heavy]") {
  test::require_gpu();
  int ranks = 0;
  gpukit::check(cudaGetDeviceCount(&ranks));
  std::vector<ncclComm_t> comms(ranks);
  REQUIRE(ncclCommInitAll(comms.data(), ranks, nullptr) == ncclSuccess);

  constexpr std::int64_t each = 100003;
  const auto values = test::random_values<float>(ranks * each, 1);
  const auto run = [&](int rank) {
    gpukit::check(cudaSetDevice(rank));
    test::host_array<float> mine(each);
    std::copy_n(values.begin() + rank * each, each, mine.begin());
    const test::device_array<float> shard(mine);
    try {
      gpukit::nccl::reduce(gpukit::view(rank == 0 ? nullptr : shard.data(), each), gpukit::ops::argmax{}, comms[rank]);
      return false;
    } catch (const std::exception&) {
      const auto top = gpukit::nccl::reduce(shard, gpukit::ops::argmax{}, comms[rank], gpukit::detail::make_stream());
      return test::is_right(gpukit::ops::argmax{}, top, test::all_of(values));
    }
  };
  std::vector<std::future<bool>> results;
  for (int rank = 0; rank < ranks; ++rank) results.push_back(std::async(std::launch::async, run, rank));
  for (auto& result : results) CHECK(result.get());
  for (ncclComm_t comm : comms) ncclCommDestroy(comm);
}

TEST_CASE("inside a group, nccl::reduce never gives an earlier call's result", "[gpu][heavy]") {
  test::require_gpu();
  ncclComm_t comm{};
  REQUIRE(ncclCommInitAll(&comm, 1, nullptr) == ncclSuccess);
  CHECK(gpukit::nccl::reduce(test::on_device({1, 2}), gpukit::ops::sum{}, comm) == 3);
  const auto shard = test::on_device({5, 6});
  REQUIRE(ncclGroupStart() == ncclSuccess);
  try { // with one rank, NCCL may gather at once
    CHECK(gpukit::nccl::reduce(shard, gpukit::ops::sum{}, comm) == 11);
  } catch (const std::invalid_argument& error) {
    CHECK(std::strstr(error.what(), "ncclGroupStart") != nullptr);
  }
  REQUIRE(ncclGroupEnd() == ncclSuccess);
  CHECK(gpukit::nccl::reduce(shard, gpukit::ops::sum{}, comm) == 11);
  ncclCommDestroy(comm);
}

TEST_CASE("nccl::reduce rejects a null communicator") {
  test::rejects(
      [] { gpukit::nccl::reduce(gpukit::view(static_cast<float*>(nullptr), 0), gpukit::ops::argmax{}, nullptr); },
      {"comm is null"});
}
