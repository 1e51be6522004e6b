pybind11_add_module(_native NO_EXTRAS native/commands.cpp native/funcge.cpp native/miracle.cpp)
set_target_properties(_native PROPERTIES UNITY_BUILD ON LIBRARY_OUTPUT_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/miracle)
target_link_libraries(_native PRIVATE miracle_commands funcge_commands)

if(SKBUILD)
  install(TARGETS _native DESTINATION miracle)
else() # the packages can then be imported from this directory
  file(GLOB sources CONFIGURE_DEPENDS RELATIVE ${CMAKE_CURRENT_SOURCE_DIR} miracle/*.py funcge/*.py)
  file(MAKE_DIRECTORY ${CMAKE_CURRENT_BINARY_DIR}/miracle ${CMAKE_CURRENT_BINARY_DIR}/funcge)
  foreach(source ${sources})
    file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR}/${source} ${CMAKE_CURRENT_BINARY_DIR}/${source} SYMBOLIC)
  endforeach()
endif()
