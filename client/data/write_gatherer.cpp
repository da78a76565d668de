#include "client/data/write_gatherer.h"

namespace sanfs::client {

Status WriteGatherer::write(BlockDevice& device, BlockAddress address, const Slice& from) {
  if (from.size >= kSmallBytes) return device.write_shared(address, from);
  Write own{address, from.bytes(), &this_fiber()};
  waiting_.push_back(&own);
  if (waiting_.size() > 1) {
    suspend();
    return std::move(own.outcome);
  }
  loop_.yield();
  std::vector<Write*> writes = std::exchange(waiting_, {});
  std::ranges::sort(writes, {}, &Write::address);
  std::vector<std::span<Write* const>> runs;
  size_t run_bytes = 0;
  for (Write* const& write : writes) {
    const bool continues =
        !runs.empty() && run_bytes + write->bytes.size() <= kMiB &&
        runs.back().front()->address + (run_bytes / kBlockBytes) == write->address;
    if (!continues) runs.emplace_back(&write, run_bytes = 0);
    runs.back() = {runs.back().data(), runs.back().size() + 1};
    run_bytes += round_up(write->bytes.size(), row_bytes_);
  }
  TRY(for_each_at_once(loop_, runs, [&](std::span<Write* const> run) {
    const Status outcome = write_together(device, run);
    for (Write* write : run) {
      write->outcome = outcome;
      if (write != &own) wake(*write->fiber);
    }
    return Status();
  }));
  return std::move(own.outcome);
}

Status WriteGatherer::write_together(BlockDevice& device, std::span<Write* const> neighbours) {
  const Write& first = *neighbours.front();
  if (neighbours.size() == 1) return device.write(first.address, first.bytes);
  const size_t size = ((neighbours.back()->address - first.address) * kBlockBytes) +
                      neighbours.back()->bytes.size();
  const Buffer joined = buffers_.allocate(size);
  std::byte* end = joined.data();
  for (const Write* write : neighbours) {
    std::byte* start = joined.data() + ((write->address - first.address) * kBlockBytes);
    std::fill(end, start, std::byte{});
    end = std::ranges::copy(write->bytes, start).out;
  }
  return device.write_shared(first.address, {joined, size});
}

}  // namespace sanfs::client
