stagecraft_layer(native stagecraft_wasm)
stagecraft_embed(stagecraft_native ${CMAKE_CURRENT_SOURCE_DIR}/support.c)
