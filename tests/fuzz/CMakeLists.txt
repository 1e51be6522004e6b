# Configure with clang and -DMIRACLE_FUZZERS=ON; docs/architecture.md has the commands.
add_executable(fuzz_readers readers.cpp ../../tools/common/config_file.cpp)
target_include_directories(fuzz_readers PRIVATE .. ../../tools)
target_link_libraries(fuzz_readers PRIVATE miracle_own)
target_compile_options(fuzz_readers PRIVATE -O1 -fsanitize=fuzzer,address,undefined -fno-sanitize-recover=all)
target_link_options(fuzz_readers PRIVATE -fsanitize=fuzzer,address,undefined)
