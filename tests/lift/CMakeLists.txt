stagecraft_tests(lift stagecraft_audit GTest::gmock)
