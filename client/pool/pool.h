#pragma once

#include "client/pool/lender.h"
#include "client/pool/peer.h"
#include "client/pool/shelf.h"

namespace sanfs::client {

// This client's part in the cooperative memory pool: it keeps blocks, and gets them from wherever
// they are. It knows nothing of files or leases, only of names, and any call may come to nothing.
//
// A master that has to make room goes to the peer whose blocks are thought to be oldest, if they
// are clearly older. That is a guess, since ages are only ever told along with such a move.
class Pool {
 public:
  struct Options {
    uint64_t lent_bytes = 0;
    std::string mountpoint;
    bool is_weak = false;
  };

  // `region` holds zeros, and has the size that the Shelf asks for.
  Pool(Loop& loop, Random& random, PoolNetwork network, MutableBytes region, Options options);
  Pool(const Pool&) = delete;
  Pool& operator=(const Pool&) = delete;
  ~Pool();

  [[nodiscard]] bool is_weak() const { return options_.is_weak; }
  [[nodiscard]] wire::PoolMember describe() const;
  void on_change(const wire::PoolChanged& notice);
  // Set while there is a manager to tell.
  std::function<void(const wire::NoteMasters&)> tell_manager;

  uint64_t new_version() { return ++last_version_; }
  // Whole pages, or up to the block's end. `master` learns where the block has gone.
  bool read(Master& master, FileOffset from, MutableBytes into);
  // Makes a master of what has been read from a device. It has no place if there is no room.
  Master keep(const BlockName& name, Bytes data);
  // Gives `master` a new version.
  bool patch(Master& master, const BlockChanges& changes);
  void count_device_read(uint64_t bytes) {
    figures_.set_device_bytes(figures_.device_bytes() + bytes);
  }

 private:
  // Follows forwarding addresses, and waits a little for a lock.
  bool at_master(Master& master, absl::FunctionRef<Status(PoolMemory&)> work);
  [[nodiscard]] std::shared_ptr<Peer> peer_to_take(const Shelf::Outgoing& outgoing) const;
  Result<Place> move_to(Peer& peer, const Shelf::Outgoing& outgoing);
  void pass_on(const Shelf::Outgoing& outgoing);
  void note_move(const Master& master, const Place& to);
  PoolAnswer take_offer(const PoolOffer& offer);
  void remove_peer(MemberId member);

  Loop& loop_;
  PoolNetwork network_;
  Options options_;
  MemberId member_;
  uint64_t last_version_;
  Shelf shelf_;
  wire::PoolMember::Figures figures_;
  std::map<MemberId, std::shared_ptr<Peer>> peers_;
  Lender lender_;
  TaskGroup moves_;
  TaskGroup farewells_;
};

}  // namespace sanfs::client
