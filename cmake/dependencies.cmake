# Defines miracle::model_dependencies and miracle::io_dependencies. The readers' libraries are
# optional here: miracle_io_missing names those that were not found.

find_package(Eigen3 REQUIRED NO_MODULE) # asking for 3.4 would skip Eigen 5
if(Eigen3_VERSION VERSION_LESS 3.4)
  message(FATAL_ERROR "miracle needs Eigen 3.4 or later, not ${Eigen3_VERSION}")
endif()
find_package(xtensor REQUIRED)
if(MIRACLE_OPENMP)
  find_package(OpenMP QUIET COMPONENTS CXX)
endif()

find_package(ZLIB QUIET)
find_package(Iconv QUIET)
find_package(nlohmann_json QUIET)
find_path(FAST_FLOAT_INCLUDE_DIR fast_float/fast_float.h)
find_path(XXHASH_INCLUDE_DIR xxhash.h)
find_library(XXHASH_LIBRARY xxhash)
set(miracle_io_missing "")
foreach(need ZLIB_FOUND Iconv_FOUND nlohmann_json_FOUND FAST_FLOAT_INCLUDE_DIR XXHASH_INCLUDE_DIR XXHASH_LIBRARY)
  if(NOT ${need})
    string(REGEX REPLACE "_(FOUND|INCLUDE_DIR|LIBRARY)$" "" need ${need})
    list(APPEND miracle_io_missing ${need})
  endif()
endforeach()

if(NOT TARGET miracle::model_dependencies)
  add_library(miracle::model_dependencies INTERFACE IMPORTED)
  target_link_libraries(miracle::model_dependencies INTERFACE Eigen3::Eigen xtensor)
  if(MIRACLE_OPENMP AND OpenMP_CXX_FOUND)
    target_link_libraries(miracle::model_dependencies INTERFACE OpenMP::OpenMP_CXX)
  endif()

  add_library(miracle::io_dependencies INTERFACE IMPORTED)
  if(NOT miracle_io_missing)
    target_include_directories(miracle::io_dependencies INTERFACE ${FAST_FLOAT_INCLUDE_DIR} ${XXHASH_INCLUDE_DIR})
    target_link_libraries(miracle::io_dependencies INTERFACE
      ZLIB::ZLIB Iconv::Iconv nlohmann_json::nlohmann_json ${XXHASH_LIBRARY})
  endif()
endif()
