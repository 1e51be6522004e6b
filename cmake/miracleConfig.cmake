include(CMakeFindDependencyMacro)
find_dependency(Eigen3 NO_MODULE)
find_dependency(xtensor)

# The consumer's machine decides on OpenMP and the readers, not the one that made the package.
if(NOT DEFINED MIRACLE_OPENMP)
  set(MIRACLE_OPENMP ON)
endif()
include("${CMAKE_CURRENT_LIST_DIR}/dependencies.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/miracleTargets.cmake")
