stagecraft_layer(driver stagecraft_artifacts stagecraft_engines)
target_include_directories(stagecraft_driver PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_compile_definitions(stagecraft_driver PRIVATE STAGECRAFT_VERSION="${PROJECT_VERSION}")
