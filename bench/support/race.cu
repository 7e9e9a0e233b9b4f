#include "pool.cuh"
#include "race.cuh"

#include <benchmark/benchmark.h>
#include <cub/device/device_reduce.cuh>

#include <chrono>
#include <cstdio>
#include <optional>

namespace bench {
namespace {

/// One turn of one contender; gives seconds a call.
using turn = std::function<double()>;

/// CUB's sum of the first `bytes` of 1 GiB of floats.
void read_floats(std::int64_t bytes) {
  static const pool<float> floats(GiB / sizeof(float));
  static const pool<float> scratch(MiB);
  std::size_t scratch_bytes = MiB;
  gpukit::check(cub::DeviceReduce::Sum(scratch[0], scratch_bytes, floats[0], scratch[1],
                                       static_cast<int>(bytes / sizeof(float)), stream()));
}

void call_in_turn(const contender& who, int calls) {
  static int next_call = 0; // shared, so that no contender finds another's inputs in the cache
  for (int i = 0; i < calls; ++i) who.run(next_call++);
}

turn stream_turn(const contender& who, int calls) {
  return [=] {
    const gpukit::timer timer(stream());
    call_in_turn(who, calls);
    return timer.elapsed_ms() / 1e3 / calls;
  };
}

turn graph_turn(const contender& who, int calls) {
  gpukit::check(cudaStreamBeginCapture(stream(), cudaStreamCaptureModeGlobal));
  call_in_turn(who, calls);
  cudaGraph_t graph{};
  gpukit::check(cudaStreamEndCapture(stream(), &graph));
  cudaGraphExec_t ready{};
  gpukit::check(cudaGraphInstantiate(&ready, graph));
  gpukit::check(cudaGraphDestroy(graph));
  return [calls, replay = std::shared_ptr<CUgraphExec_st>(ready, cudaGraphExecDestroy)] {
    read_floats(256 * MiB); // a replay has the same inputs, so push them out of the cache
    const gpukit::timer timer(stream());
    gpukit::check(cudaGraphLaunch(replay.get(), stream()));
    return timer.elapsed_ms() / 1e3 / calls;
  };
}

turn host_turn(const contender& who, int calls, bool counts_wait) {
  return [=] {
    const auto start = std::chrono::steady_clock::now();
    call_in_turn(who, calls);
    const auto queued = std::chrono::steady_clock::now();
    gpukit::check(cudaStreamSynchronize(stream()));
    return std::chrono::duration<double>((counts_wait ? std::chrono::steady_clock::now() : queued) - start).count() /
           calls;
  };
}

/// A peer that takes longer than this for a call is so far behind that one call in each of a few rounds will do.
constexpr double slow_seconds = 5e-3;
constexpr std::size_t slow_rounds = 3;

turn make_turn(const contender& who, clock timed_by, std::int64_t bytes) {
  int calls = static_cast<int>(std::clamp<std::int64_t>(GiB / bytes, timed_by == clock::host ? 1 : 4, 100));
  const turn once = host_turn(who, 1, true);
  if (timed_by == clock::stream && once() > slow_seconds && once() > slow_seconds) calls = 1;
  if (timed_by == clock::host || timed_by == clock::submit) return host_turn(who, calls, timed_by == clock::host);
  return timed_by == clock::graph ? graph_turn(who, calls) : stream_turn(who, calls);
}

turn read_turn(std::int64_t bytes) {
  const turn one_gib = make_turn({"read", [](int) { read_floats(GiB); }}, clock::stream, GiB);
  return [=] { return one_gib() * static_cast<double>(bytes) / GiB; };
}

turn copy_turn(clock timed_by, std::int64_t bytes) {
  const auto from = std::make_shared<pool<std::uint64_t>>(bytes / 16 + 1);
  const auto to = std::make_shared<pool<std::uint64_t>>(bytes / 16 + 1);
  const auto copy = [=](int call) {
    gpukit::check(cudaMemcpyAsync((*to)[call], (*from)[call], bytes / 2, cudaMemcpyDeviceToDevice, stream()));
  };
  return make_turn({"copy", copy}, timed_by, bytes);
}

struct entry {
  std::string counter;
  turn take_turn;
  std::vector<double> seconds;
};

void time_entries(benchmark::State& state, std::vector<entry> entries) {
  for (const entry& e : entries) e.take_turn(); // warms up
  std::size_t round = 0;
  for ([[maybe_unused]] const auto iteration : state) {
    // A turn may leave dirty cache lines to the next, so the order reverses each round.
    for (std::size_t i = 0; i < entries.size(); ++i) {
      entry& e = entries[round % 2 == 0 ? i : entries.size() - 1 - i];
      const bool has_enough = &e != entries.data() && round >= slow_rounds && e.seconds.back() > slow_seconds;
      if (!has_enough) e.seconds.push_back(e.take_turn());
    }
    state.SetIterationTime(entries.front().seconds.back());
    ++round;
  }
  for (entry& e : entries) {
    std::sort(e.seconds.begin(), e.seconds.end());
    state.counters[e.counter] = 1e6 * e.seconds[e.seconds.size() / 2];
  }
}

__global__ void find_difference(const char* a, const char* b, std::int64_t bytes, int* found) {
  for (std::int64_t i = blockIdx.x * blockDim.x + threadIdx.x; i < bytes; i += std::int64_t{gridDim.x} * blockDim.x) {
    if (a[i] != b[i]) *found = 1;
  }
}

std::string as_json(const work& what) {
  const auto list = [](const auto& values) {
    return gpukit::detail::list_text(values.data(), static_cast<int>(values.size()));
  };
  return R"({"operation": ")" + what.operation + R"(", "type": ")" + what.type + R"(", "shape": )" + list(what.shape) +
         R"(, "axes": )" + list(what.axes) + "}";
}

bool any_race_failed = false;

} // namespace

cudaStream_t stream() {
  static const auto the_stream = gpukit::detail::make_stream();
  return the_stream.get();
}

void add_race(const std::string& name, clock timed_by, ceiling limit, std::int64_t bytes,
              const std::function<void(const race&)>& set_up) {
  const auto body = [=](benchmark::State& state) {
    const auto time = [&](const std::vector<contender>& contenders, const work& what, std::int64_t moved) {
      std::vector<entry> entries;
      for (const contender& who : contenders) {
        entries.push_back({entries.empty() ? "us gpukit" : "us peer " + who.name, make_turn(who, timed_by, moved), {}});
      }
      if (limit == ceiling::read && moved >= 256 * MiB) entries.push_back({"us ceiling read", read_turn(moved), {}});
      if (limit == ceiling::copy) entries.push_back({"us ceiling copy", copy_turn(timed_by, moved), {}});
      time_entries(state, std::move(entries));
      state.counters["bytes"] = static_cast<double>(moved);
      if (!what.operation.empty()) state.SetLabel(as_json(what));
    };
    try {
      set_up(race(time, bytes));
    } catch (const std::exception& error) {
      any_race_failed = true;
      state.SkipWithError(error.what());
    }
  };
  const int rounds = timed_by == clock::host && bytes > GiB ? 3 : 9; // those take up to a second a call
  benchmark::RegisterBenchmark(name.c_str(), body)->UseManualTime()->Iterations(rounds)->Unit(benchmark::kMicrosecond);
}

void require(bool result_is_right) {
  if (!result_is_right) throw std::runtime_error("wrong result");
}

bool same_bytes(const void* a, const void* b, std::int64_t bytes) {
  const device_memory memory = allocate(sizeof(int));
  int* found = reinterpret_cast<int*>(memory.get());
  gpukit::check(cudaMemsetAsync(found, 0, sizeof(int), stream()));
  find_difference<<<2048, 256, 0, stream()>>>(static_cast<const char*>(a), static_cast<const char*>(b), bytes, found);
  return download(found) == 0;
}

std::string size_text(std::int64_t bytes) {
  if (bytes % GiB == 0) return std::to_string(bytes / GiB) + "GiB";
  if (bytes % MiB == 0) return std::to_string(bytes / MiB) + "MiB";
  return bytes % KiB == 0 ? std::to_string(bytes / KiB) + "KiB" : std::to_string(bytes) + "B";
}

std::string array_text(const std::string& type, std::int64_t bytes, int offset) {
  return type + " " + size_text(bytes) + (offset > 0 ? " +" + std::to_string(offset) : "");
}

std::string clock_text(clock timed_by) {
  if (timed_by == clock::host) return "host clock";
  if (timed_by == clock::submit) return "submit clock";
  return timed_by == clock::graph ? "graph clock" : "stream clock";
}

std::mt19937_64& random() {
  static std::mt19937_64 engine(1);
  return engine;
}

} // namespace bench

int main(int argc, char** argv) try {
  benchmark::Initialize(&argc, argv);
  int draws = 0;
  for (const std::string& argument : std::vector<std::string>(argv + 1, argv + argc)) {
    if (argument == "--random") {
      draws = 1;
    } else if (argument.starts_with("--random=")) {
      draws = std::stoi(argument.substr(argument.find('=') + 1));
    } else if (argument.starts_with("--seed=")) {
      bench::random().seed(std::stoull(argument.substr(argument.find('=') + 1)));
    } else {
      throw std::invalid_argument("unknown argument " + argument);
    }
  }
  benchmark::AddCustomContext("gpu", gpukit::current_device().name + ", CCCL " + std::to_string(CUB_MAJOR_VERSION) +
                                         "." + std::to_string(CUB_MINOR_VERSION));
  if (draws == 0) bench::add_races();
  for (int i = 0; i < draws; ++i) bench::draw_races();
  benchmark::RunSpecifiedBenchmarks();
  return bench::any_race_failed ? 1 : 0;
} catch (const std::exception& error) {
  std::fprintf(stderr, "Cannot run the benchmarks: %s\n", error.what());
  return 1;
}
