#include "mds/ops/operation.h"
#include "mds/ops/shortage.h"
#include "mds/tree/layout.h"

namespace sanfs::mds {
namespace {

constexpr size_t kExtentsPerStep = 256;

// One request's work, in many transactions. The client holds the whole file meanwhile.
class Allocation {
 public:
  Allocation(Call& call, const wire::Allocate& request) : call_(call), request_(request) {}

  Status run() {
    TRY(step([&](Operation& /*operation*/, Inode& file) {
      for (const LayoutRange part :
           file.striping.parts(bytes_of(blocks_of(from_wire(request_.range()))))) {
        holes_.assign(part);
      }
      return call_.services.filesystem.require_trimmed(file.number());
    }));
    for (const auto& part : holes_.find()) {
      for (LayoutRange rest = part.range; !rest.empty();) {
        TRY(step(
            [&](Operation& operation, Inode& file) { return skip_mapped(operation, file, rest); }));
      }
    }
    TRY(step_with_all_room(std::bind_front(&Allocation::require_room_for_all, this)));
    while (!holes_.empty())
      TRY(step_with_all_room(std::bind_front(&Allocation::fill_first_hole, this)));
    return {};
  }

 private:
  Status step(absl::FunctionRef<Status(Operation&, Inode&)> rules) {
    const auto on_file = [&](Operation& operation, const auto& /*request*/,
                             auto& /*reply*/) -> Status {
      Inode file = TRY(operation.leased_file(InodeNumber{request_.inode()}, kWritingAll));
      return rules(operation, file);
    };
    TRY(Operation::run(call_, request_, on_file));
    return {};
  }

  Status step_with_all_room(absl::FunctionRef<Status(Operation&, Inode&)> rules) {
    return within_quotas(call_,
                         [&] { return with_all_free_space(call_, [&] { return step(rules); }); });
  }

  Status require_quotas(Operation& operation, const Inode& file, uint64_t blocks) const {
    return operation.require_quotas(Owners::of(file.attributes).accounts(),
                                    {request_.only_moves() ? 0 : blocks});
  }

  Status skip_mapped(Operation& operation, Inode& file, LayoutRange& rest) {
    const auto extents = TRY(Layout(operation.transaction, file).read(rest, kExtentsPerStep));
    const LayoutRange seen = rest.intersect(
        {rest.begin, extents.size() < kExtentsPerStep ? rest.end : extents.back().range.end});
    if (request_.only_moves()) holes_.erase(seen);
    const std::vector<AgNumber> kept = call_.ags().kept();
    for (const Extent& extent : extents) {
      holes_.erase(extent.range);
      if (request_.only_moves() && extent.unwritten &&
          !std::ranges::contains(kept, extent.location.ag))
        holes_.assign(extent.range.intersect(seen));
    }
    rest.begin = seen.end;
    return {};
  }

  // A request that cannot be met takes nothing, rather than all that there is.
  Status require_room_for_all(Operation& operation, const Inode& file) const {
    TRY(require_quotas(operation, file, holes_.total_length()));
    if (holes_.total_length() <= TRY(AgList(operation.transaction).header()).free_blocks) return {};
    return fail(ENOSPC);
  }

  Status fill_first_hole(Operation& operation, Inode& file) {
    TRY(require_metadata_room(operation.transaction));
    const LayoutRange hole = holes_.piece_around(holes_.gap_around({}).end);
    TRY(require_quotas(operation, file, hole.length()));
    const std::set<AgNumber> reachable = call_.services.clients.reachable_by(call_.client);
    std::set<AgNumber> allowed;
    for (const AgNumber ag : file.striping.allowed(call_.ags().kept())) {
      if (reachable.contains(ag)) allowed.insert(ag);
    }
    if (allowed.empty()) return fail(ENOSPC);
    const AgNumber preferred =
        *std::next(allowed.begin(), file.striping.turn_of(hole.begin) % allowed.size());
    Allocator allocator(operation.transaction, call_.ags());
    const AgExtent space =
        TRY(allocator.allocate({{{preferred, {}}, hole.length()}, hole.length()}, allowed));
    const Extent extent{LayoutRange::of(hole.begin, std::min(space.length, hole.length())),
                        space.start, true};
    TRY(Layout(operation.transaction, file).map(extent, allocator));
    TRY(operation.note_writer(file.number()));
    operation.report(file);
    TRY(operation.tree.save(file));
    holes_.erase(extent.range);
    return {};
  }

  Call& call_;
  const wire::Allocate& request_;
  RangeMap<LayoutBlock> holes_;
};

}  // namespace

Result<wire::Allocate::Reply> serve(Call& call, const wire::Allocate& request) {
  if (request.range().end() > kLargestFileBytes) return fail(EFBIG);
  const Status allocated = Allocation(call, request).run();
  // Whatever freed these blocks must be durable before the client writes them.
  TRY(call.sync());
  TRY(allocated);
  return wire::Allocate::Reply();
}

}  // namespace sanfs::mds
