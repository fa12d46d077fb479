stagecraft_layer(engines stagecraft_native nlohmann_json::nlohmann_json)
stagecraft_embed(stagecraft_engines ${CMAKE_CURRENT_SOURCE_DIR}/runners/runner.mjs)
stagecraft_embed(stagecraft_engines ${CMAKE_CURRENT_SOURCE_DIR}/runners/runner.py)
stagecraft_embed(stagecraft_engines ${CMAKE_CURRENT_SOURCE_DIR}/runners/runner.c)
