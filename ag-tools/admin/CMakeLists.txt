sanfs_library(sanfs_mounts mounts.cpp USES sanfs_base)
sanfs_program(sanfs ags.cpp clients.cpp df.cpp layout.cpp main.cpp mend.cpp pool.cpp
  progress_meter.cpp status.cpp tiers.cpp volumes.cpp warm.cpp keys.cpp quota.cpp top.cpp
  USES sanfs_mounts sanfs_move sanfs_new_devices sanfs_space nlohmann_json::nlohmann_json)
