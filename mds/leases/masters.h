// The manager of the memory pool: where each block's master is, and so which version is current.
//
// There is a record only of bytes that no one may write. A grant to write takes the records out,
// and hands them to the writer if it is a member. It gives back those that it has brought up to
// date, with its release. So nothing stale is left by a writer that dies, or is not in the pool.
// Any record may be forgotten, and a restart forgets them all.
#pragma once

#include <absl/container/btree_map.h>

#include <map>

#include "common/io/sync.h"
#include "common/protocol/master.h"

namespace sanfs::mds {

class Masters {
 public:
  // For a block to be read from a busy array. Then the next client that wants it may claim it.
  static constexpr Duration kClaimTime = 5s;

  Masters(Loop& loop, uint64_t memory_bytes) : loop_(loop), most_(memory_bytes / kBytesEach) {}

  [[nodiscard]] size_t size() const { return records_.size(); }
  [[nodiscard]] const std::map<ClientId, wire::PoolMember>& members() const { return members_; }

  // True if it is new. A client is a member for as long as its connection lasts.
  bool join(ClientId client, wire::PoolMember member);
  // Returns its id, if it was one.
  std::optional<MemberId> leave(ClientId client);

  // Waits while another request has claimed the block that this one would.
  void await_claim(ClientId client, const wire::Locate& request);
  wire::Locate::Reply locate(ClientId client, const Holding& holding, const wire::Locate& request);
  void note(ClientId client, const wire::NoteMasters& notice);

  // With each grant, and each release that takes effect. `state` may be null.
  void hand_over(ClientId client, InodeNumber inode, const ByteRanges& writable,
                 wire::Update::Inode* state);
  void take_back(const ByteRanges& was_writable, const wire::Release& notice);

 private:
  static constexpr size_t kBytesEach = 96;

  using Key = std::pair<InodeNumber, FileOffset>;
  struct Record {
    uint64_t version = 0;
    Place place;
    uint32_t length = 0;
  };
  struct Claim {
    ClientId client{};
    Instant expires_at;
    bool has_ended = false;
    Condition ended;
  };
  using Records = absl::btree_map<Key, Record>;
  using Claims = std::map<Key, std::shared_ptr<Claim>>;

  static Key key_of(const BlockName& name) { return {name.inode, name.offset}; }
  static Key key_of(const wire::Locate& request) {
    return {InodeNumber{request.inode()}, FileOffset(request.offset())};
  }
  static Master master_of(const Records::value_type& entry);
  [[nodiscard]] bool would_claim(ClientId client, const wire::Locate& request) const;
  void put(const Master& master);
  Claims::iterator end_claim(Claims::iterator claim);

  Loop& loop_;
  size_t most_;
  std::map<ClientId, wire::PoolMember> members_;
  Records records_;
  Key next_to_forget_;
  Claims claims_;
};

}  // namespace sanfs::mds
