#pragma once

#include "common/io/gate.h"
#include "common/srp/initiator.h"
#include "common/srp/placement.h"

namespace sanfs::srp {

// The way to a spread volume: an initiator for each member, all under one name.
//
// A member refuses blocks that it has given away, and is then asked how far it has come. Before
// anything goes by the new placement, every write that was made by the old one is flushed, or is
// made again in its new place.
//
// A change of the reservations goes to the first member, and then to all that this one knows of. A
// member joins only with the first one's reservations, so none can miss a change.
class SpreadRoute final : public Route {
 public:
  // Logs in to the member at that address.
  using Open = std::function<Result<std::unique_ptr<Initiator>>(const std::string& member)>;
  using Locate = std::function<Result<wire::Spread>(const std::string& member)>;

  static Result<std::unique_ptr<Route>> open(Loop& loop, const wire::Spread& spread, Open open,
                                             Locate locate);

  Status execute(const Session::Request& request) override;
  Status write(const Cdb& cdb, const Slice& from) override;
  Status flush() override;
  [[nodiscard]] bool keeps_writes() const override;
  void hurry(bool cuts_off) override;

 private:
  struct Member {
    std::string address;
    std::unique_ptr<Initiator> initiator;
    Placement::Progress progress;
  };
  // The command for one piece, and where its bytes are in the whole.
  using Step = absl::FunctionRef<Status(Initiator&, const Cdb&, size_t offset, size_t size)>;

  SpreadRoute(Loop& loop, uint64_t blocks, Open open, Locate locate)
      : loop_(loop), placement_(blocks), open_(std::move(open)), locate_(std::move(locate)) {}

  Status persist(absl::FunctionRef<Status()> attempt);
  Result<wire::Spread> ask(size_t member);
  Status meet(const wire::Spread& spread);
  void learn(const wire::Spread& spread);
  [[nodiscard]] size_t holder_of(Placement::ShareBlock place) const;
  // With the gate shut if it is one of that member's homeless writes.
  Status send(const Cdb& cdb, Step step, std::optional<size_t> homeless_at = {});
  Status follow(size_t member);
  Status flush_members(bool only_writers);
  void rehouse_from(size_t first_member);
  Status change_reservations(const Session::Request& request);

  Loop& loop_;
  Placement placement_;
  Open open_;
  Locate locate_;
  std::deque<Member> members_;
  std::optional<bool> hurry_;
  Status durability_;
  Mutex meeting_;
  Gate gate_;
};

}  // namespace sanfs::srp
