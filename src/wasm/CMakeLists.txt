stagecraft_layer(wasm stagecraft_lift stagecraft_lower stagecraft_optimizer)
target_link_libraries(stagecraft_wasm PRIVATE nlohmann_json::nlohmann_json OpenSSL::Crypto)
stagecraft_embed(stagecraft_wasm ${CMAKE_CURRENT_SOURCE_DIR}/loader_runtime.mjs)
stagecraft_embed(stagecraft_wasm ${CMAKE_CURRENT_SOURCE_DIR}/loader_runtime.py)
