stagecraft_layer(artifacts stagecraft_corevm stagecraft_tasks stagecraft_wasm
                 nlohmann_json::nlohmann_json CapnProto::capnp)

file(GLOB schemas CONFIGURE_DEPENDS *.capnp)
set(CAPNPC_SRC_PREFIX ${PROJECT_SOURCE_DIR}/src)
set(CAPNPC_OUTPUT_DIR ${CMAKE_CURRENT_BINARY_DIR}/generated)
file(MAKE_DIRECTORY ${CAPNPC_OUTPUT_DIR})
capnp_generate_cpp(schema_sources schema_headers ${schemas})
# As steps of the library alone, these would wait for all lower layers, and so would all higher ones.
add_custom_target(stagecraft_schemas DEPENDS ${schema_sources})
add_dependencies(stagecraft_artifacts stagecraft_schemas)
set_source_files_properties(${schema_sources} PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)
target_sources(stagecraft_artifacts PRIVATE ${schema_sources})
target_include_directories(stagecraft_artifacts SYSTEM PRIVATE ${CAPNPC_OUTPUT_DIR})
# Generated files include Cap'n Proto first, so only the command line can come before them.
target_compile_options(stagecraft_artifacts PRIVATE
                       "$<$<CXX_COMPILER_ID:Clang>:SHELL:-include artifacts/kj_clang.h>")
