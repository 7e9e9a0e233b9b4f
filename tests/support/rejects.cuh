// Checks of gpukit's argument errors.
#pragma once

#include <catch2/catch_test_macros.hpp>

#include <cstdint>
#include <stdexcept>
#include <string>

namespace test {

/// Checks that the call throws std::invalid_argument, with each of the words in its message.
template <class Call>
void rejects(const Call& call, std::initializer_list<const char*> words) {
  try {
    call();
    FAIL_CHECK("no exception; expected one that says " << *words.begin());
  } catch (const std::invalid_argument& error) {
    const std::string message = error.what();
    for (const char* word : words) {
      CAPTURE(message, word);
      CHECK(message.find(word) != std::string::npos);
    }
  }
}

/// For calls that must fail, or finish, before they touch memory.
template <class T>
T* made_up_pointer(std::uintptr_t address) {
  return reinterpret_cast<T*>(address);
}

} // namespace test
