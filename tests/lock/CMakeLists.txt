stagecraft_tests(lock stagecraft_specializer stagecraft_lang)
target_sources(lock_tests PRIVATE ../lang/random_stage.cpp)
