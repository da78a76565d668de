#include "common/protocol/caller.h"

namespace sanfs {

Result<std::unique_ptr<Caller>> find_server(Loop& loop, const std::vector<Dialer>& servers) {
  Error all;
  for (const Dialer& dial : servers) {
    auto caller = [&]() -> Result<std::unique_ptr<Caller>> {
      auto stream = TRY(dial());
      const std::string peer = stream->peer();
      auto found = std::make_unique<Caller>(loop, std::move(stream));
      const auto usage = found->call(wire::GetUsage());
      if (usage || usage.error().code != EAGAIN) return found;
      return fail(EAGAIN, "{} does not serve, as {}", peer, usage.error().text());
    }();
    if (caller) return caller;
    all = {caller.error().code,
           all.message + (all.message.empty() ? "" : "; ") + caller.error().text()};
  }
  return fail(all);
}

Status require_known_features(uint64_t features, std::string_view speaker,
                              std::string_view hearer) {
  if ((features & ~kKnownFeatures) == 0) return {};
  return fail(ENOTSUP, "{} uses features ({:#x}) that need a later release of sanfs; upgrade {}",
              speaker, features & ~kKnownFeatures, hearer);
}

}  // namespace sanfs
