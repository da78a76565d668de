#pragma once

#include <map>
#include <vector>

#include "common/ag/geometry.h"
#include "common/format/striping.h"
#include "common/io/loop.h"
#include "common/protocol/messages.h"

namespace sanfs::client {

// What the server has last said of every AG, whether or not this client can reach it.
class AgMap {
 public:
  explicit AgMap(Loop& loop) : loop_(loop) {}

  // False if it is no news.
  Result<bool> learn(const wire::AgsChanged& notice);
  // Null if there is none.
  [[nodiscard]] const AgDescription* find(AgNumber number) const;
  [[nodiscard]] std::vector<AgNumber> online() const;
  // Those that are not being drained.
  [[nodiscard]] const std::vector<AgNumber>& kept() const { return kept_; }

  // Files are given new space in granules, each of which is whole rows on any AG.
  [[nodiscard]] uint64_t granule_blocks() const { return granule_blocks_; }
  [[nodiscard]] AgExtent owned_by(AgExtent extent) const;
  [[nodiscard]] bool is_protected(AgNumber number) const;
  [[nodiscard]] bool takes_data(AgNumber number) const;
  // Whether they begin on one storage target, and so may fail together.
  [[nodiscard]] bool share_target(AgNumber one, AgNumber other) const;

  // One that is offline, or has just failed a command, is used only where there is no other.
  void note_trouble(AgNumber number);
  [[nodiscard]] bool is_troubled(AgNumber number) const;

 private:
  struct Known {
    AgDescription description;
    Geometry geometry;
  };

  Loop& loop_;
  std::string last_notice_;
  std::map<AgNumber, Known> ags_;
  std::vector<AgNumber> kept_;
  uint64_t granule_blocks_ = 1;
  std::map<AgNumber, Instant> troubled_until_;
};

}  // namespace sanfs::client
