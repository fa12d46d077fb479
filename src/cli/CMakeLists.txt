find_package(CLI11 REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS *.cpp *.h)
add_executable(specialize ${sources})
target_link_libraries(specialize PRIVATE stagecraft_api CLI11::CLI11)
stagecraft_compile_options(specialize)
