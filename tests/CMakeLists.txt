gpukit_require(Catch2 3.3 catch2=3 https://github.com/catchorg/Catch2 v3.8.1)
list(APPEND CMAKE_MODULE_PATH ${catch2_SOURCE_DIR}/extras)
include(Catch)

gpukit_add_programs(test Catch2::Catch2WithMain)

# The same tests again, built another way.
function(add_variant name source)
  add_executable(test_${name} ${source})
  target_link_libraries(test_${name} PRIVATE gpukit_development Catch2::Catch2WithMain)
  target_compile_options(test_${name} PRIVATE ${ARGN})
  catch_discover_tests(test_${name} TEST_PREFIX "${name}: " TEST_SPEC "[gpu]~[heavy]" PROPERTIES SKIP_RETURN_CODE 4)
endfunction()
add_variant(debug elementwise.cu -G)
add_variant(fast_math exact_sum.cu --use_fast_math)
add_variant(sm_75 chains.cu)
set_target_properties(test_sm_75 PROPERTIES CUDA_ARCHITECTURES 75-virtual)

foreach(program IN LISTS programs)
  # Tests that measure free memory, or fill the card, need it to themselves.
  catch_discover_tests(${program} TEST_SPEC "~[heavy]" PROPERTIES SKIP_RETURN_CODE 4)
  catch_discover_tests(${program} TEST_SPEC "[heavy]" PROPERTIES SKIP_RETURN_CODE 4 RUN_SERIAL ON)
endforeach()

add_subdirectory(mpfr)
add_subdirectory(packaging)

# Each of these files must fail to compile, with the message that its first line gives.
file(GLOB mistakes CONFIGURE_DEPENDS must_not_compile/*.cu)
foreach(source IN LISTS mistakes)
  cmake_path(GET source STEM name)
  file(STRINGS ${source} message LIMIT_COUNT 1)
  string(REGEX REPLACE "^// [a-zA-Z]+: " "" message "${message}")
  add_test(NAME "must not compile: ${name}"
           COMMAND ${CMAKE_CUDA_COMPILER} -std=c++17 --extended-lambda -I${PROJECT_SOURCE_DIR}/include -ptx ${source})
  set_tests_properties("must not compile: ${name}" PROPERTIES PASS_REGULAR_EXPRESSION "${message}")
endforeach()
