// Devices that are about to be formatted. Every check comes before the first write, and unless the
// format is kept, the images that were made for it are removed and the others are left unlabelled.
#pragma once

#include "common/ag/description.h"
#include "common/base/descriptor.h"
#include "common/io/world.h"

namespace sanfs::tools {

class NewDevices {
 public:
  struct Rules {
    std::string size;  // As typed. If not empty, missing images and volumes are made this large.
    uint64_t smallest_bytes = 0;
    bool force = false;  // Overwrite a filesystem that is not in use.

    // No device of the filesystem that is being extended is taken, even by force.
    UniqueId own_filesystem;
    std::vector<AgDescription> own_ags;
  };

  explicit NewDevices(World& world) : world_(world) {}
  NewDevices(const NewDevices&) = delete;
  NewDevices& operator=(const NewDevices&) = delete;
  ~NewDevices();

  // Writes nothing.
  Status check(const std::vector<std::string>& paths, const Rules& rules);

  // Makes the missing images, and wipes foreign signatures.
  Result<std::vector<BlockDevice*>> prepare();

  // Lets another program on this host take them.
  void close();
  void keep() { kept_ = true; }

 private:
  struct Candidate {
    std::string path;
    bool is_new_image = false;
    bool prepared = false;
    Descriptor marks;  // Where libblkid looks.
    std::unique_ptr<BlockDevice> device;
  };

  Status check_existing(Candidate& candidate, const Rules& rules);
  Result<std::string> describe_label(BlockDevice& device, const Rules& rules);
  Status make_image(Candidate& candidate);

  World& world_;
  uint64_t image_bytes_ = 0;
  std::vector<Candidate> candidates_;
  bool kept_ = false;
};

}  // namespace sanfs::tools
