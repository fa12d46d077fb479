stagecraft_tests(lift stagecraft_api GTest::gmock nlohmann_json::nlohmann_json)
add_dependencies(lift_tests specialize)
