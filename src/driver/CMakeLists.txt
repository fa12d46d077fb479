stagecraft_layer(driver stagecraft_artifacts stagecraft_engines stagecraft_residual)
target_include_directories(stagecraft_driver PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
