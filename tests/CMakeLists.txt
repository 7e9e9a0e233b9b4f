gpukit_require(Catch2 3.16 catch2=3.16 https://github.com/catchorg/Catch2 v3.16.0)
list(APPEND CMAKE_MODULE_PATH ${catch2_SOURCE_DIR}/extras)
include(Catch)

# A test program for each .cu file in the calling folder.
function(add_test_programs)
  gpukit_add_programs(test Catch2::Catch2WithMain ${ARGN})
  foreach(program IN LISTS programs)
    catch_discover_tests(${program} TEST_SPEC "~[heavy]" PROPERTIES SKIP_RETURN_CODE 4)
    # Tests that measure free memory, or fill the card, need it to themselves.
    catch_discover_tests(${program} TEST_SPEC "[heavy]" PROPERTIES SKIP_RETURN_CODE 4 RUN_SERIAL ON)
    # Thrust's own reductions do not pass initcheck.
    foreach(tool memcheck racecheck initcheck synccheck)
      add_test(NAME "${tool}: ${program}" CONFIGURATIONS Sanitize
               COMMAND compute-sanitizer --tool ${tool} --error-exitcode 1 --report-api-errors no --require-cuda-init no
                       $<TARGET_FILE:${program}> "[gpu]~[heavy]~[thrust]" --allow-running-no-tests)
      set_tests_properties("${tool}: ${program}" PROPERTIES LABELS sanitize ENVIRONMENT GPUKIT_SAMPLE_CASES=1)
    endforeach()
  endforeach()
endfunction()

# The same tests again, as C++17 and with other options.
function(add_variant name source)
  set(CMAKE_CUDA_STANDARD 17)
  add_executable(test_${name} ${source})
  target_link_libraries(test_${name} PRIVATE gpukit_development Catch2::Catch2WithMain)
  target_compile_options(test_${name} PRIVATE ${ARGN})
  catch_discover_tests(test_${name} TEST_PREFIX "${name}: " TEST_SPEC "~[heavy]" PROPERTIES SKIP_RETURN_CODE 4)
endfunction()

# The flags of builds that differ most from the usual one.
set(other_flags --default-stream=per-thread --use_fast_math -DDEBUG)

foreach(folder core shapes runtime transform transpose reduce axis fused segments concat differential docs mpfr must_not_compile nccl packaging)
  add_subdirectory(${folder})
endforeach()

add_test(NAME "includes point downward, and no header passes 300 lines"
         COMMAND ${CMAKE_COMMAND} -P ${CMAKE_CURRENT_SOURCE_DIR}/layers.cmake)
