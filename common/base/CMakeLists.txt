sanfs_library(sanfs_base command_line.cpp hash.cpp host.cpp log.cpp random.cpp
  repeat_limiter.cpp result.cpp text.cpp
  USES absl::cleanup absl::function_ref absl::strings fmt::fmt gflags
       PkgConfig::libisal PkgConfig::libsodium spdlog::spdlog)
target_compile_definitions(sanfs_base PRIVATE SANFS_VERSION="${PROJECT_VERSION}")

# Only the servers need these, and so only they load libsystemd.
sanfs_library(sanfs_service service.cpp settings.cpp USES sanfs_base PkgConfig::libsystemd)
