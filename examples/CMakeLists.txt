# `cmake --build build --target examples` builds them; the tests run them.
add_custom_target(examples)
file(GLOB sources CONFIGURE_DEPENDS *.cpp)
foreach(source ${sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(example_${name} EXCLUDE_FROM_ALL ${source})
  if(name MATCHES funcge)
    target_link_libraries(example_${name} PRIVATE funcge_compiled)
  else()
    target_link_libraries(example_${name} PRIVATE miracle_compiled)
  endif()
  target_compile_options(example_${name} PRIVATE -O1) # quicker to compile
  add_dependencies(examples example_${name})
endforeach()
