find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h)
add_executable(specialize ${sources})
target_link_libraries(specialize PRIVATE stagecraft_api CLI11::CLI11)
stagecraft_compile_options(specialize)

# Loading shared libraries would take longer than compiling a packet filter.
if(STAGECRAFT_STATIC_PROGRAM)
  list(TRANSFORM library_layers PREPEND stagecraft_ OUTPUT_VARIABLE layers)
  list(REVERSE layers)
  target_link_libraries(specialize PRIVATE ${layers} -l:libcapnp.a -l:libkj.a -l:libcrypto.a
                        -l:libxxhash.a)
  target_link_options(specialize PRIVATE LINKER:--as-needed -static-libstdc++ -static-libgcc)
  target_sources(specialize PRIVATE static/fmt.cpp)
  set_source_files_properties(static/fmt.cpp PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
endif()
