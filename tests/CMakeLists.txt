file(GLOB support CONFIGURE_DEPENDS support/*.cpp)
add_library(sanfs_test_support STATIC ${support})
target_link_libraries(sanfs_test_support PUBLIC GTest::gmock sanfs_fuse sanfs_move sanfs_repair sanfs_rocks sanfs_server
  sanfs_target)
target_precompile_headers(sanfs_test_support PRIVATE <gmock/gmock.h> support/cluster.h)

file(GLOB sources CONFIGURE_DEPENDS */*.cpp)
list(FILTER sources EXCLUDE REGEX "/(bench|fuzz|support)/[^/]*$")
add_executable(sanfs_tests ${sources})
target_link_libraries(sanfs_tests PRIVATE GTest::gtest_main sanfs_test_support)
target_precompile_headers(sanfs_tests REUSE_FROM sanfs_test_support)

add_subdirectory(fuzz)
