stagecraft_layer(prove stagecraft_lift)

# A proof is worth having only if it cannot repeat a bug of the compiler. So beside Core, this
# layer may see only the reader of Wasm.
file(GLOB_RECURSE files *.cpp *.h)
add_custom_command(
  OUTPUT independent.stamp
  COMMAND ${CMAKE_COMMAND} -DFOLDER=${CMAKE_CURRENT_SOURCE_DIR}
          -P ${CMAKE_CURRENT_SOURCE_DIR}/check_includes.cmake
  COMMAND ${CMAKE_COMMAND} -E touch independent.stamp
  DEPENDS check_includes.cmake ${files}
  COMMENT "Checking that the prover includes nothing of the compiler"
  VERBATIM)
target_sources(stagecraft_prove PRIVATE independent.stamp)
