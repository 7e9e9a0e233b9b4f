// Built with -fno-exceptions, so the error must print its message and abort.
#include <gpukit/runtime.cuh>

#include <csignal>
#include <cstdio>
#include <cstdlib>

int main() { // NOLINT(bugprone-exception-escape): the linter sees it with exceptions
  // ctest fails any program that a signal ends, whatever it printed.
  std::signal(SIGABRT, [](int) { std::_Exit(EXIT_FAILURE); });
  gpukit::check(cudaErrorInvalidValue);
  std::puts("went on after the error");
}
