function(stagecraft_compile_options target)
  # Contracting a * b + c would make folded floats differ from those of Wasm.
  target_compile_options(${target} PRIVATE -Wall -Wextra -Wpedantic -Wshadow -Wconversion
                         -Wno-sign-conversion -ffp-contract=off
                         $<$<BOOL:${STAGECRAFT_WERROR}>:-Werror>)
  # Clang reports a deprecated call inside the std::stable_sort of libstdc++ 12.
  target_compile_options(${target} PRIVATE $<$<CXX_COMPILER_ID:Clang>:-Wno-deprecated-declarations>)
endfunction()

# stagecraft_layer(NAME LIBRARY...) makes the current folder the library stagecraft_NAME.
function(stagecraft_layer name)
  file(GLOB_RECURSE sources CONFIGURE_DEPENDS *.cpp *.h CMakeLists.txt)
  add_library(stagecraft_${name} STATIC ${sources})
  # It may be linked into a shared library. Without the flag g++ would then inline no public function.
  set_target_properties(stagecraft_${name} PROPERTIES LINKER_LANGUAGE CXX
                        POSITION_INDEPENDENT_CODE ON)
  target_compile_options(stagecraft_${name} PRIVATE $<$<CONFIG:Release>:-fno-semantic-interposition>)
  target_include_directories(stagecraft_${name} PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/src>)
  target_compile_features(stagecraft_${name} PUBLIC cxx_std_20)
  target_link_libraries(stagecraft_${name} PUBLIC ${ARGN})
  stagecraft_compile_options(stagecraft_${name})
endfunction()

# stagecraft_embed(TARGET FILE) lets TARGET's sources write `#include "FILE.inc"` for the file's text
# as a string literal, so that an installed program needs no data files.
function(stagecraft_embed target file)
  cmake_path(GET file FILENAME name)
  set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${file})
  file(READ ${file} text)
  file(CONFIGURE OUTPUT embedded/${name}.inc CONTENT "R\"embedded(@text@)embedded\"" @ONLY)
  target_include_directories(${target} PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/embedded)
  target_compile_options(${target} PRIVATE -Wno-overlength-strings)
endfunction()
