stagecraft_tests(lift stagecraft_engines GTest::gmock)
