find_package(GTest REQUIRED)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
list(FILTER sources EXCLUDE REGEX "/bench/[^/]*$")
add_executable(sanfs_tests ${sources})
target_link_libraries(sanfs_tests PRIVATE GTest::gmock GTest::gtest_main sanfs_repair sanfs_fuse
  sanfs_server)
