stagecraft_layer(api stagecraft_audit)
target_compile_definitions(stagecraft_api PRIVATE STAGECRAFT_VERSION="${PROJECT_VERSION}")
