sanfs_program(sanfs df.cpp layout.cpp main.cpp mounts.cpp status.cpp
  USES sanfs_protocol nlohmann_json::nlohmann_json)
