#include "mds/store/page_change.h"

#include <cstring>

namespace sanfs::mds {
namespace {

constexpr size_t kWordBytes = 8;
constexpr size_t kStrideBytes = 64;
constexpr PageBytes kZeros{};

template <size_t kBytes>
bool same(const PageBytes& left, const PageBytes& right, size_t at) {
  return std::memcmp(&left[at], &right[at], kBytes) == 0;
}

Failure malformed() { return fail(EIO, "the journal holds a malformed record"); }

}  // namespace

void encode_change(ByteVector& out, Location location, const PageBytes* before,
                   const PageBytes& after) {
  const PageBytes& base = before != nullptr ? *before : kZeros;
  const size_t header_at = out.size();
  out.resize(header_at + sizeof(PageChange));
  for (size_t at = 0; at < kBlockBytes;) {
    if (at % kStrideBytes == 0 && same<kStrideBytes>(base, after, at)) {
      at += kStrideBytes;
    } else if (same<kWordBytes>(base, after, at)) {
      at += kWordBytes;
    } else {
      const size_t begin = at;
      while (at < kBlockBytes && !same<kWordBytes>(base, after, at)) at += kWordBytes;
      append(out, packed_bytes(ChangeRun{begin, at - begin}));
      append(out, Bytes(after).subspan(begin, at - begin));
    }
  }
  edit_as<PageChange>(std::span(out).subspan(header_at)) = {
      .location = PackedLocation::of(location),
      .from_zeros = before == nullptr ? 1 : 0,
      .runs_bytes = out.size() - header_at - sizeof(PageChange)};
}

Status for_each_change(Bytes records,
                       absl::FunctionRef<Status(const PageChange&, Bytes runs)> visit) {
  while (!records.empty()) {
    const auto* change = consume<PageChange>(records);
    if (change == nullptr || change->runs_bytes > records.size()) return malformed();
    TRY(visit(*change, records.first(change->runs_bytes)));
    records = records.subspan(change->runs_bytes);
  }
  return {};
}

Status apply_runs(Bytes runs, PageBytes& page) {
  while (!runs.empty()) {
    const auto* run = consume<ChangeRun>(runs);
    if (run == nullptr || run->length > runs.size() ||
        size_t{run->offset} + run->length > page.size()) {
      return malformed();
    }
    std::ranges::copy(runs.first(run->length), page.begin() + run->offset);
    runs = runs.subspan(run->length);
  }
  return {};
}

Status check_changes(Bytes records) {
  PageBytes scratch;
  return for_each_change(
      records, [&](const PageChange& /*change*/, Bytes runs) { return apply_runs(runs, scratch); });
}

}  // namespace sanfs::mds
