# Without libFuzzer they are never linked, and are here for clang-tidy.
foreach(name client decoders disk server target)
  add_executable(fuzz_${name} ${name}.cpp)
  target_link_libraries(fuzz_${name} PRIVATE sanfs_test_support)
  target_precompile_headers(fuzz_${name} REUSE_FROM sanfs_test_support)
  target_link_options(fuzz_${name} PRIVATE -fsanitize=fuzzer)
endforeach()
