sanfs_program(sanfs clients.cpp df.cpp layout.cpp main.cpp mounts.cpp status.cpp
  USES sanfs_protocol nlohmann_json::nlohmann_json)
