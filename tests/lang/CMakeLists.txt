stagecraft_tests(lang stagecraft_artifacts stagecraft_lang stagecraft_specializer stagecraft_residual
                 stagecraft_wasm stagecraft_engines nlohmann_json::nlohmann_json)
