stagecraft_tests(prove stagecraft_audit)

# The check that keeps the compiler out of the prover must object to the emitter's own files.
add_test(NAME ProofIndependence.TheCompilerIsRefused
         COMMAND ${CMAKE_COMMAND} -DFOLDER=${PROJECT_SOURCE_DIR}/src/wasm
                 -P ${PROJECT_SOURCE_DIR}/src/prove/check_includes.cmake)
set_tests_properties(ProofIndependence.TheCompilerIsRefused PROPERTIES
                     PASS_REGULAR_EXPRESSION "prover[ \n]+must[ \n]+not[ \n]+share")
