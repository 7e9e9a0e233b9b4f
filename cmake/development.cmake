# What gpukit's own tests, benchmarks and examples share. None of it reaches a consumer.

if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES AND NOT DEFINED ENV{CUDAARCHS})
  # "native" is an error where there is no GPU.
  execute_process(COMMAND nvidia-smi --list-gpus RESULT_VARIABLE no_gpu OUTPUT_QUIET ERROR_QUIET)
  if(no_gpu)
    set(CMAKE_CUDA_ARCHITECTURES 90-real)
  else()
    set(CMAKE_CUDA_ARCHITECTURES native)
  endif()
endif()

set(CMAKE_COMPILE_WARNING_AS_ERROR $ENV{CI})
# The newest that nvcc 13.0 takes. The headers are C++17, so the examples and some of the tests are built as that.
set(CMAKE_CUDA_STANDARD 20)
enable_language(CXX CUDA)
find_package(CUDAToolkit REQUIRED)
find_package(Threads REQUIRED)
include(FetchContent)

add_library(gpukit_development INTERFACE)
target_link_libraries(gpukit_development INTERFACE gpukit::gpukit Threads::Threads)
target_compile_options(gpukit_development INTERFACE --extended-lambda -Xcompiler=-Wall,-Wextra,-Wshadow)

find_library(GPUKIT_NCCL_LIBRARY nccl HINTS ${CUDAToolkit_LIBRARY_ROOT} PATH_SUFFIXES lib64 lib)
find_path(GPUKIT_NCCL_INCLUDE_DIR nccl.h HINTS ${CUDAToolkit_INCLUDE_DIRS})
if(GPUKIT_NCCL_LIBRARY AND GPUKIT_NCCL_INCLUDE_DIR)
  add_library(gpukit_nccl INTERFACE)
  target_link_libraries(gpukit_nccl INTERFACE ${GPUKIT_NCCL_LIBRARY})
  target_include_directories(gpukit_nccl SYSTEM INTERFACE ${GPUKIT_NCCL_INCLUDE_DIR})
else()
  message(STATUS "Without NCCL, the test and the example of <gpukit/nccl.cuh> are left out")
endif()

# One program for each .cu file in the calling folder, named <prefix>_<file>. Leaves their names in `programs`.
function(gpukit_add_programs prefix)
  file(GLOB sources CONFIGURE_DEPENDS *.cu)
  set(programs)
  foreach(source IN LISTS sources)
    cmake_path(GET source STEM name)
    add_executable(${prefix}_${name} ${source})
    target_link_libraries(${prefix}_${name} PRIVATE gpukit_development ${ARGN})
    list(APPEND programs ${prefix}_${name})
  endforeach()
  return(PROPAGATE programs)
endfunction()

# Finds a package on the system; else installs it from conda-forge into .deps; else builds the pinned source.
# A macro, because packages also define variables and functions.
macro(gpukit_require package version conda_spec repository tag)
  set(conda_prefix ${PROJECT_SOURCE_DIR}/.deps/${package})
  find_package(${package} ${version} QUIET PATHS ${conda_prefix})
  find_program(GPUKIT_CONDA NAMES micromamba conda)
  if(NOT ${package}_FOUND AND GPUKIT_CONDA)
    execute_process(COMMAND ${GPUKIT_CONDA} create --yes --quiet --prefix ${conda_prefix} --override-channels
                            --channel conda-forge ${conda_spec})
    find_package(${package} ${version} QUIET PATHS ${conda_prefix})
  endif()
  if(NOT ${package}_FOUND)
    FetchContent_Declare(${package} GIT_REPOSITORY ${repository} GIT_TAG ${tag} GIT_SHALLOW ON SYSTEM)
    FetchContent_MakeAvailable(${package})
  elseif(EXISTS ${conda_prefix}/lib)
    link_directories(${conda_prefix}/lib) # for the newer libstdc++ that conda-forge builds against
  endif()
endmacro()
