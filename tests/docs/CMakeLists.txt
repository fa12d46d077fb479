stagecraft_tests(docs)
