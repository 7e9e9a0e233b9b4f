// Devices and contexts, and the streams and threads that go with them.
#include "../support/rejects.cuh"
#include "../support/sums.cuh"

#include <future>

using gpukit::check;
using gpukit::detail::make_stream;
using std::int64_t;
using namespace test::sums;

namespace {

/// For functions that are newer than the forms that gpukit asks the driver for.
template <class Function, class... Arguments>
void call_driver(const char* name, Arguments... arguments) {
  void* address = nullptr;
  check(cudaGetDriverEntryPointByVersion(name, &address, CUDART_VERSION, cudaEnableDefault));
  REQUIRE(reinterpret_cast<Function*>(address)(arguments...) == CUDA_SUCCESS);
}

} // namespace

TEST_CASE("a new thread can call at once", "[gpu]") {
  test::require_gpu();
  const auto x = ones();
  const auto stream = make_stream();
  CHECK(std::async(std::launch::async, [&] { return gpukit::sum(x); }).get() == size);
  CHECK(std::async(std::launch::async, [&] { return gpukit::sum(x, stream); }).get() == size);
}

TEST_CASE("calls work on each device, and after a reset", "[gpu][heavy]") {
  test::require_gpu();
  int devices = 0;
  check(cudaGetDeviceCount(&devices));
  for (int device = devices - 1; device >= 0; --device) {
    for (int round = 0; round < 3; ++round) {
      check(cudaSetDevice(device));
      CHECK(gpukit::sum(ones()) == size);
      check(cudaDeviceReset());
    }
  }
}

TEST_CASE("a stream of another context is refused, and nothing is written", "[gpu][heavy]") {
  test::require_gpu();
  using gpukit::detail::driver_function;
  const auto x = ones();
  const auto out = test::on_device<int64_t>({7});
  void* context = nullptr;
  check(driver_function<CUresult(void**, void*, int, unsigned, int)>("cuCtxCreate")(&context, nullptr, 0, 0, 0));
  auto foreign = make_stream();
  check(cudaSetDevice(0));
  test::rejects([&] { sum_into(x, size, out.data(), foreign.get()); }, {"gpukit::reduce_into", "another device"});
  test::rejects([&] { gpukit::synchronize(foreign); }, {"gpukit::synchronize", "another device"});
  CHECK((cudaGetLastError() == cudaSuccess && out.at(0) == 7 && gpukit::sum(x) == size));
  foreign.reset();
  check(driver_function<CUresult(void*)>("cuCtxDestroy")(context));
}

TEST_CASE("a stream of a green context is taken", "[gpu][heavy]") {
  test::require_gpu();
  const auto x = ones();
  CUdevResource all_sms{};
  CUdevResourceDesc description{};
  CUgreenCtx green{};
  CUstream stream{};
  call_driver<decltype(cuDeviceGetDevResource)>("cuDeviceGetDevResource", 0, &all_sms, CU_DEV_RESOURCE_TYPE_SM);
  call_driver<decltype(cuDevResourceGenerateDesc)>("cuDevResourceGenerateDesc", &description, &all_sms, 1);
  call_driver<decltype(cuGreenCtxCreate)>("cuGreenCtxCreate", &green, description, 0, CU_GREEN_CTX_DEFAULT_STREAM);
  call_driver<decltype(cuGreenCtxStreamCreate)>("cuGreenCtxStreamCreate", &stream, green, CU_STREAM_NON_BLOCKING, 0);
  CHECK(gpukit::sum(x, stream) == size);
  check(cudaStreamDestroy(stream));
  call_driver<decltype(cuGreenCtxDestroy)>("cuGreenCtxDestroy", green);
}
