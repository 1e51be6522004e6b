# Defines miracle::model_dependencies and miracle::io_dependencies, once Eigen and xtensor are found.
# The readers' libraries are optional: miracle_io_missing names those that were not found.

if(Eigen3_VERSION VERSION_LESS 3.4) # asking find_package for 3.4 would skip Eigen 5
  message(FATAL_ERROR "miracle needs Eigen 3.4 or later, not ${Eigen3_VERSION}")
endif()
if(MIRACLE_OPENMP)
  find_package(OpenMP QUIET COMPONENTS CXX)
endif()

find_package(ZLIB QUIET)
find_package(Iconv QUIET)
find_package(nlohmann_json QUIET)
find_path(FAST_FLOAT_INCLUDE_DIR fast_float/fast_float.h)
find_path(XXHASH_INCLUDE_DIR xxhash.h)
find_library(XXHASH_LIBRARY xxhash)
find_path(HTSLIB_INCLUDE_DIR htslib/vcf.h)
find_library(HTSLIB_LIBRARY hts)
set(miracle_io_missing "")
foreach(miracle_need ZLIB_FOUND Iconv_FOUND nlohmann_json_FOUND FAST_FLOAT_INCLUDE_DIR XXHASH_INCLUDE_DIR XXHASH_LIBRARY)
  if(NOT ${miracle_need})
    list(APPEND miracle_io_missing ${miracle_need})
  endif()
endforeach()
list(TRANSFORM miracle_io_missing REPLACE "_(FOUND|INCLUDE_DIR|LIBRARY)$" "")
list(REMOVE_DUPLICATES miracle_io_missing)
list(JOIN miracle_io_missing "+" miracle_io_missing)

if(TARGET miracle::model_dependencies)
  return()
endif()

add_library(miracle::model_dependencies INTERFACE IMPORTED)
target_link_libraries(miracle::model_dependencies INTERFACE Eigen3::Eigen xtensor)
if(MIRACLE_OPENMP AND OpenMP_CXX_FOUND)
  target_link_libraries(miracle::model_dependencies INTERFACE OpenMP::OpenMP_CXX)
endif()

add_library(miracle::io_dependencies INTERFACE IMPORTED)
if(miracle_io_missing)
  # No such target exists, so linking miracle::io stops CMake with a message that names the cause.
  target_link_libraries(miracle::io_dependencies INTERFACE miracle::io_needs_${miracle_io_missing})
else()
  target_include_directories(miracle::io_dependencies INTERFACE ${FAST_FLOAT_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
  target_link_libraries(miracle::io_dependencies INTERFACE
    ZLIB::ZLIB Iconv::Iconv nlohmann_json::nlohmann_json ${XXHASH_LIBRARY})
endif()
if(HTSLIB_INCLUDE_DIR AND HTSLIB_LIBRARY)
  target_compile_definitions(miracle::io_dependencies INTERFACE MIRACLE_HTSLIB)
  target_include_directories(miracle::io_dependencies INTERFACE ${HTSLIB_INCLUDE_DIR})
  target_link_libraries(miracle::io_dependencies INTERFACE ${HTSLIB_LIBRARY})
endif()
