// A race is one Google Benchmark in which gpukit, its peers and a ceiling take turns. Each one's median time for a
// call becomes a counter, which bench/run prints.
#pragma once

#include <gpukit/runtime.cuh>

#include <cstdint>
#include <functional>
#include <random>
#include <string>
#include <vector>

namespace bench {

inline constexpr std::int64_t KiB = 1 << 10;
inline constexpr std::int64_t MiB = 1 << 20;
inline constexpr std::int64_t GiB = 1 << 30;

enum class clock : std::uint8_t {
  stream, ///< events round back-to-back calls, so the host's cost counts
  graph,  ///< the same calls replayed from a graph: the GPU's time alone
  host,   ///< for calls that wait for their value
  submit, ///< the host's time to queue calls, without waiting for them
};

enum class ceiling : std::uint8_t {
  none,
  read, ///< the same bytes at the rate of CUB's float sum of 1 GiB; none below 256 MiB, where launching counts
  copy, ///< cudaMemcpyAsync of half the bytes, since it reads and writes them
};

/// The stream that every contender must use.
cudaStream_t stream();

struct contender {
  std::string name;
  std::function<void(int)> run; ///< takes the number of the call, which picks its inputs from their pools
};

/// What a race computes, as data for bench/frameworks.py and the charts.
struct work {
  std::string operation;
  std::string type;
  std::vector<std::int64_t> shape;
  std::vector<int> axes;
};

class race {
public:
  using timing = std::function<void(const std::vector<contender>&, const work&, std::int64_t bytes)>;

  race(timing time, std::int64_t bytes) : time_(std::move(time)), bytes_(bytes) {}

  /// For a race whose bytes depend on what its set-up draws.
  [[nodiscard]] race with_bytes(std::int64_t bytes) const { return {time_, bytes}; }

  /// gpukit comes first. Check its result before this.
  void run(const std::vector<contender>& contenders, const work& what = {}) const { time_(contenders, what, bytes_); }

private:
  timing time_;
  std::int64_t bytes_;
};

/// `name` is "group/case": the report sums up each group. `bytes` are those that one call must read and write.
/// `set_up` allocates, checks and calls race::run; it runs only if the race is selected.
void add_race(const std::string& name, clock timed_by, ceiling limit, std::int64_t bytes,
              const std::function<void(const race&)>& set_up);

/// Each benchmark program defines both: its usual races, and those that --random draws instead.
void add_races();
void draw_races();

/// Seeded by --seed=N.
std::mt19937_64& random();

/// Fails the race unless the result is right.
void require(bool result_is_right);

/// Compares device memory, after the work on stream().
bool same_bytes(const void* a, const void* b, std::int64_t bytes);

/// As in "64KiB".
std::string size_text(std::int64_t bytes);

/// As in "f32 64KiB +3", for an array that starts that many elements past a 256-byte boundary.
std::string array_text(const std::string& type, std::int64_t bytes, int offset);

std::string clock_text(clock timed_by);

} // namespace bench
