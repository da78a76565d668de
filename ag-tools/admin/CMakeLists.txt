sanfs_program(sanfs clients.cpp df.cpp layout.cpp main.cpp mounts.cpp status.cpp volumes.cpp
  USES sanfs_new_devices sanfs_space nlohmann_json::nlohmann_json)
