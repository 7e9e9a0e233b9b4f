// Dependent calls with no wait between them. Also built as code that cannot wait inside the kernel: for sm_75, and
// for sm_75 with link-time optimisation for a newer GPU.
#include "../support/gpu.cuh"

#include <gpukit/elementwise.cuh>
#include <gpukit/reduce.cuh>

using gpukit::detail::driver_function;
using test::device_array;

namespace {

constexpr int size = 1 << 20;

/// A read-only load that a compiler would like to lift to the top of the kernel.
struct mean_plus_one {
  const std::int64_t* total;
  __device__ int operator()(int) const { return static_cast<int>(__ldg(total) / size) + 1; }
};

/// Lets the next kernel start at once, and writes late. The driver compiles it, so that no build leaves the trigger
/// out.
constexpr const char* write_late_ptx = R"(
  .version 8.0
  .target sm_90
  .address_size 64
  .entry write_late(.param .u64 address, .param .u64 value) {
    .reg .u64 %r<2>;
    griddepcontrol.launch_dependents;
    nanosleep.u32 500000;
    ld.param.u64 %r0, [address];
    ld.param.u64 %r1, [value];
    st.u64 [%r0], %r1;
  })";

class late_writer {
public:
  late_writer() {
    void* module = nullptr;
    gpukit::check(driver_function<CUresult(void**, const char*)>("cuModuleLoadData")(&module, write_late_ptx));
    gpukit::check(
        driver_function<CUresult(void**, void*, const char*)>("cuModuleGetFunction")(&kernel_, module, "write_late"));
  }

  void write(void* address, std::int64_t value, cudaStream_t stream) const {
    using n = unsigned;
    void* arguments[] = {static_cast<void*>(&address), &value};
    gpukit::check(driver_function<CUresult(void*, n, n, n, n, n, n, n, cudaStream_t, void**, void**)>("cuLaunchKernel")(
        kernel_, 1, 1, 1, 1, 1, 1, 0, stream, arguments, nullptr));
  }

private:
  void* kernel_ = nullptr;
};

} // namespace

TEST_CASE("each call sees what the one before it wrote", "[gpu]") {
  test::require_gpu();
  const device_array<int> x(size);
  const device_array<std::int64_t> total(1);
  const auto steps = [&](cudaStream_t stream) {
    for (int i = 0; i < 100; ++i) {
      gpukit::reduce_into(x, total.data(), gpukit::ops::sum{}, stream);
      gpukit::transform(x, x, mean_plus_one{total.data()}, stream);
    }
  };
  const test::graph chain(steps);
  gpukit::fill(x, 0, chain.stream());
  steps(chain.stream());
  chain.replay();
  CHECK(gpukit::sum(x, chain.stream()) == std::int64_t{200} * size);
}

TEST_CASE("a call waits for a kernel that lets it start early", "[gpu]") {
  test::require_gpu();
  if (gpukit::current_device().cc_major < 9) SKIP("this GPU starts no kernel early");
  const device_array<int> x(size);
  const device_array<std::int64_t> total(1);
  const auto stream = gpukit::detail::make_stream();
  const late_writer writer;
  for (std::int64_t round = 1; round <= 20; ++round) { // calls start early only in a run
    writer.write(total.data(), round * size, stream.get());
    gpukit::transform(x, x, mean_plus_one{total.data()}, stream);
    REQUIRE(gpukit::sum(x, stream) == (round + 1) * size);
  }
}

TEST_CASE("a graph's edges are plain, so that any code can inspect them", "[gpu]") {
  test::require_gpu();
  const device_array<int> x(size);
  const test::graph chain([&](cudaStream_t stream) {
    for (int i = 0; i < 12; ++i) gpukit::fill(x, i, stream);
  });
  cudaGraphNode_t from[11];
  cudaGraphNode_t to[11];
  std::size_t edges = 11;
  CHECK(driver_function<CUresult(cudaGraph_t, cudaGraphNode_t*, cudaGraphNode_t*, std::size_t*)>("cuGraphGetEdges")(
            chain.get(), from, to, &edges) == cudaSuccess);
}
