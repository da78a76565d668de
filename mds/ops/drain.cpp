#include "common/base/log.h"
#include "mds/ops/call.h"
#include "mds/space/ag_list.h"
#include "mds/space/grants.h"

namespace sanfs::mds {
namespace {

Status require_no_grants(Call& call, AgNumber ag) {
  std::optional<ClientId> holder;
  Transaction transaction = TRY(call.store().begin());
  TRY(Grants(transaction).for_each([&](ClientId client, AgExtent extent) {
    if (extent.start.ag == ag) holder = client;
  }));
  if (!holder) return {};
  return fail(EBUSY, "client {} still holds space on AG {}; see `sanfs clients`", raw(*holder),
              raw(ag));
}

// The counts of one that is offline are not kept up, so its files are looked for.
Result<bool> holds_files(Call& call, const ServedAg& ag) {
  if (ag.is_online()) {
    Transaction transaction = TRY(call.store().begin());
    const AgEntry entry = TRY(AgList(transaction).entry(ag.number()));
    return entry.free_blocks < entry.total_blocks;
  }
  wire::FindFiles search;
  search.set_ag(raw(ag.number()));
  do {
    const auto page = TRY(serve(call, search));
    if (!page.files().empty()) return true;
    search.set_from(page.next());
  } while (search.from() != 0);
  return false;
}

}  // namespace

Result<wire::SetDraining::Reply> serve(Call& call, const wire::SetDraining& request) {
  ServedAg& ag = *TRY(call.ags().find(AgNumber{request.ag()}));
  if (request.is_draining() && call.ags().kept() == std::vector{ag.number()})
    return fail(ENOSPC, "no other AG could take the files of AG {}; add one with addag",
                request.ag());
  TRY(ag.set_draining(request.is_draining()));
  return wire::SetDraining::Reply();
}

// With no grant there and none to be had, no file can come to have blocks there.
Result<wire::RemoveAg::Reply> serve(Call& call, const wire::RemoveAg& request) {
  const ServedAg& ag = *TRY(call.ags().find(AgNumber{request.ag()}));
  const auto undrained = [&] {
    return fail(ENOTEMPTY, "AG {0} has not been drained; run `sanfs ag drain {0}`", request.ag());
  };
  if (!ag.description().is_draining) return undrained();
  TRY(serve(call, wire::SettleClients()));
  TRY(require_no_grants(call, ag.number()));
  if (TRY(holds_files(call, ag))) return undrained();
  TRY(call.ags().remove(ag.number()));
  log::info("removed AG {}", request.ag());
  // So that they have closed its devices.
  std::ignore = call.services.clients.settle_all();
  return wire::RemoveAg::Reply();
}

}  // namespace sanfs::mds
