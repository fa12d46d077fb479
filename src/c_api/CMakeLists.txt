add_library(stagecraft_c SHARED c_api.cpp)
set_target_properties(stagecraft_c PROPERTIES OUTPUT_NAME stagecraft EXPORT_NAME c
                      VERSION ${PROJECT_VERSION} SOVERSION 0
                      LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/lib
                      LINK_DEPENDS ${CMAKE_CURRENT_SOURCE_DIR}/exports.map)
target_include_directories(stagecraft_c PUBLIC $<BUILD_INTERFACE:${PROJECT_SOURCE_DIR}/include>)
target_link_libraries(stagecraft_c PRIVATE stagecraft_api)
target_link_options(stagecraft_c PRIVATE
                    "LINKER:--version-script=${CMAKE_CURRENT_SOURCE_DIR}/exports.map")
stagecraft_compile_options(stagecraft_c)
