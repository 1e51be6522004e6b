cmake_minimum_required(VERSION 3.21)

file(STRINGS include/miracle/core/version.hpp version_line REGEX "version = ")
string(REGEX MATCH "[0-9]+\\.[0-9]+\\.[0-9]+" version "${version_line}")
project(miracle VERSION ${version} LANGUAGES CXX
        DESCRIPTION "Interpretable neural models for genomics: MIRACLE and FuncGE")

option(MIRACLE_OPENMP "Thread the kernels if OpenMP is available" ON)
option(MIRACLE_PROGRAMS "Build the programs and the examples" ${PROJECT_IS_TOP_LEVEL})
option(MIRACLE_TESTS "Build the tests" ${PROJECT_IS_TOP_LEVEL})
option(MIRACLE_BENCHMARKS "Build the benchmarks and studies" OFF)
option(MIRACLE_FUZZERS "Build the libFuzzer targets, which need clang" OFF)
option(MIRACLE_SANITIZE "Build this project's own code with ASan and UBSan" OFF)
option(MIRACLE_WERROR "Treat warnings in this project's own code as errors" OFF)

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  string(REPLACE "-O3" "-O2" CMAKE_CXX_FLAGS_RELEASE "${CMAKE_CXX_FLAGS_RELEASE}")
  set(CMAKE_CXX_EXTENSIONS OFF)
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
  set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/bin)
endif()

include(GNUInstallDirs)
include(cmake/dependencies.cmake)

foreach(name miracle funcge io)
  add_library(miracle_${name} INTERFACE)
  add_library(miracle::${name} ALIAS miracle_${name})
  set_target_properties(miracle_${name} PROPERTIES EXPORT_NAME ${name})
  target_compile_features(miracle_${name} INTERFACE cxx_std_20)
  target_include_directories(miracle_${name} INTERFACE
    $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include> $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>)
  target_link_libraries(miracle_${name} INTERFACE miracle::model_dependencies)
endforeach()
target_link_libraries(miracle_io INTERFACE miracle::io_dependencies)

# Settings for this project's own code; consumers never get them.
add_library(miracle_own INTERFACE)
target_link_libraries(miracle_own INTERFACE miracle::io)
target_compile_options(miracle_own INTERFACE -Wall -Wextra -Wpedantic $<$<BOOL:${MIRACLE_WERROR}>:-Werror>)

if(MIRACLE_SANITIZE)
  # Eigen 3.4 binds a null reference to view an empty matrix. ASan still catches any use of one.
  target_compile_options(miracle_own INTERFACE -O1 -fsanitize=address,undefined -fno-sanitize=null
                                               -fno-sanitize-recover=all)
  target_link_options(miracle_own INTERFACE -fsanitize=address,undefined)
endif()

if(MIRACLE_PROGRAMS OR MIRACLE_TESTS OR MIRACLE_BENCHMARKS)
  if(miracle_io_missing)
    message(FATAL_ERROR "The programs need ${miracle_io_missing}. ./run build installs or names the packages.")
  endif()
  add_subdirectory(tools)
  add_subdirectory(examples)
endif()
if(MIRACLE_TESTS)
  enable_testing()
  add_subdirectory(tests)
endif()
if(MIRACLE_BENCHMARKS)
  add_subdirectory(bench)
endif()
if(MIRACLE_FUZZERS)
  add_subdirectory(tests/fuzz)
endif()
