stagecraft_tests(lift stagecraft_api GTest::gmock)
