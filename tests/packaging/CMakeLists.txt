set(CMAKE_CUDA_STANDARD 17)

# Each public header compiles alone, and any two files that include them link.
file(GLOB headers CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR}/include ${PROJECT_SOURCE_DIR}/include/gpukit/*.cuh)
list(REMOVE_ITEM headers gpukit/nccl.cuh)
add_library(every_header SHARED)
target_link_libraries(every_header PRIVATE gpukit_development)
foreach(header IN LISTS headers)
  file(CONFIGURE OUTPUT alone/${header}.cu CONTENT "#include <${header}>\n")
  target_sources(every_header PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/alone/${header}.cu)
endforeach()

# Two shared libraries for different GPUs and default streams, linked in both orders.
foreach(architecture 80 90)
  add_library(sum_on_${architecture} SHARED library.cu)
  target_link_libraries(sum_on_${architecture} PRIVATE gpukit_development)
  target_compile_definitions(sum_on_${architecture} PRIVATE LIBRARY_SUM=sum_built_for_${architecture})
  set_target_properties(sum_on_${architecture} PROPERTIES CUDA_ARCHITECTURES ${architecture})
endforeach()
target_compile_options(sum_on_80 PRIVATE --default-stream=per-thread)
add_library(two_libraries OBJECT two_libraries.cu)
target_link_libraries(two_libraries PUBLIC gpukit_development Catch2::Catch2WithMain)
foreach(order "80;90" "90;80")
  list(JOIN order _ name)
  list(TRANSFORM order PREPEND sum_on_)
  add_executable(test_libraries_${name})
  target_link_libraries(test_libraries_${name} PRIVATE two_libraries ${order})
  catch_discover_tests(test_libraries_${name} TEST_PREFIX "${name}: " PROPERTIES SKIP_RETURN_CODE 4)
endforeach()

# A project of its own takes gpukit by each route.
set(prefix ${CMAKE_CURRENT_BINARY_DIR}/installed)
add_test(NAME "gpukit installs" COMMAND ${CMAKE_COMMAND} --install ${PROJECT_BINARY_DIR} --prefix ${prefix})
set_tests_properties("gpukit installs" PROPERTIES FIXTURES_SETUP installed)
foreach(route FetchContent add_subdirectory find_package)
  add_test(NAME "a consumer builds by ${route}"
           COMMAND ${CMAKE_CTEST_COMMAND} --build-and-test ${CMAKE_CURRENT_SOURCE_DIR}/consumer ${route}
                   --build-generator ${CMAKE_GENERATOR}
                   --build-options -DROUTE=${route} -DGPUKIT_SOURCE=${PROJECT_SOURCE_DIR} -DCMAKE_PREFIX_PATH=${prefix})
endforeach()
set_tests_properties("a consumer builds by find_package" PROPERTIES FIXTURES_REQUIRED installed)
