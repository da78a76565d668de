#pragma once

#include <list>

#include "common/net/link.h"
#include "srp-target/control.h"

namespace sanfs::target {

// A running target.
class Server {
 public:
  static Result<std::unique_ptr<Server>> open(World& world, Records& records,
                                              Control::Options options);

  // Until `streams` is closed. They must have proved the cluster key. `links` may be null.
  Status run(Listener& streams, LinkListener* links, Exporter* metrics = nullptr);

 private:
  Server(World& world, std::unique_ptr<Pool> pool, std::unique_ptr<Units> units,
         Control::Options options);
  void serve(std::unique_ptr<Stream> stream);
  void serve_control(std::unique_ptr<Stream> stream);

  Loop& loop_;
  std::unique_ptr<Pool> pool_;
  std::unique_ptr<Units> units_;
  Logins logins_;
  Control control_;
  std::list<Chore*> dismissals_;
  bool is_stopping_ = false;
};

}  // namespace sanfs::target
