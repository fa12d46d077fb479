stagecraft_tests(core stagecraft_core nlohmann_json::nlohmann_json)
