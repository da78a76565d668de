#include "common/ag/parity_set.h"

#include <algorithm>
#include <cstring>
#include <ranges>

#include "common/io/sync.h"

namespace sanfs {
namespace {

Roles first_roles(size_t count) { return (uint64_t{1} << count) - 1; }

std::vector<size_t> each_of(Roles roles) {
  std::vector<size_t> found;
  for (size_t role = 0; role < roles.size(); ++role) {
    if (roles[role]) found.push_back(role);
  }
  return found;
}

}  // namespace

// Some rows of one band, in memory as they lie on the members.
struct ParitySet::Stripe {
  [[nodiscard]] size_t cell_bytes() const { return rows.length() * kBlockBytes; }
  [[nodiscard]] MutableBytes bytes(size_t role) const { return memory[role].first(cell_bytes()); }
  [[nodiscard]] std::byte* block(BlockAddress address, size_t row_blocks) const {
    const uint64_t row = (address.value / row_blocks) - rows.begin.value;
    return memory[address.value % row_blocks].data() + (row * kBlockBytes);
  }
  [[nodiscard]] std::vector<std::byte*> pointers() const {
    return memory | std::views::transform(&Buffer::data) | std::ranges::to<std::vector>();
  }

  Rows rows;
  std::vector<MemberBlock> cells;
  std::vector<Buffer> memory;
  Roles known;
  Roles tried;
  Error last_failure{EIO, "too many of them are missing or stale"};
};

ParitySet::ParitySet(Loop& loop, BufferPool& buffers, std::string name, Geometry geometry,
                     std::vector<Member> members)
    : DeviceSet(loop, std::move(name), std::move(members)),
      buffers_(buffers),
      geometry_(std::move(geometry)),
      row_blocks_(geometry_.row_blocks()),
      parity_(row_blocks_, geometry_.tolerance()) {}

// The data of each fits one large buffer.
Status ParitySet::for_each_stripe(Range<BlockAddress> blocks,
                                  absl::FunctionRef<Status(Rows)> step) {
  if (blocks.begin < geometry_.data_areas().front().begin)
    return fail(EIO, "block {} of {} holds no data", blocks.begin.value, name());
  TRY(require_within(blocks.begin, blocks.length() * kBlockBytes));
  std::vector<Rows> stripes;
  const uint64_t end = divide_up(blocks.end.value, row_blocks_);
  for (uint64_t row = blocks.begin.value / row_blocks_; row < end; row += stripes.back().length()) {
    const uint64_t count =
        std::min({end - row, Geometry::rows_left_in_band(row), kMiB / kBlockBytes / row_blocks_});
    stripes.push_back(Rows::of(decltype(Rows::begin)(row), count));
  }
  return for_each_at_once(loop(), stripes, step);
}

ParitySet::Stripe ParitySet::make_stripe(Rows rows) {
  Stripe stripe{rows, geometry_.cells_of(rows.begin.value)};
  for (const size_t count : {row_blocks_, geometry_.tolerance()}) {
    const Buffer buffer = buffers_.allocate(count * stripe.cell_bytes());
    for (size_t cell = 0; cell < count; ++cell)
      stripe.memory.push_back(buffer + (cell * stripe.cell_bytes()));
  }
  return stripe;
}

Roles ParitySet::roles_where(const Stripe& stripe,
                             absl::FunctionRef<bool(size_t member)> test) const {
  Roles roles;
  for (size_t role = 0; role < row_blocks_ + geometry_.tolerance(); ++role)
    roles[role] = test(stripe.cells[role].member);
  return roles;
}

void ParitySet::load(Stripe& stripe, Roles roles) {
  stripe.tried |= roles;
  std::ignore = for_each_at_once(loop(), each_of(roles), [&](size_t role) {
    const Status read = read_cell(stripe.cells[role], stripe.bytes(role));
    stripe.known[role] = read.has_value();
    if (!read) stripe.last_failure = read.error();
    return Status();
  });
}

Status ParitySet::obtain(Stripe& stripe, Roles wanted) {
  const Roles readable = roles_where(stripe, [&](size_t member) { return is_readable(member); });
  if ((wanted & ~readable).none()) load(stripe, wanted & ~stripe.tried);
  if ((wanted & ~stripe.known).none()) return {};
  while (stripe.known.count() < row_blocks_) {
    Roles next;
    for (const size_t role : each_of(readable & ~stripe.tried))
      next[role] = stripe.known.count() + next.count() < row_blocks_;
    if (next.none()) {
      return fail(EIO, "the members of {} cannot supply block {}: {}", name(),
                  stripe.rows.begin.value * row_blocks_, stripe.last_failure.text());
    }
    load(stripe, next);
  }
  parity_.solve(stripe.pointers(), stripe.cell_bytes(), stripe.known, wanted & ~stripe.known);
  return {};
}

Status ParitySet::store(const Stripe& stripe, Roles roles) {
  return for_each_at_once(loop(), each_of(roles), [&](size_t role) {
    const MemberBlock cell = stripe.cells[role];
    return change(cell.member, [&](BlockDevice& device) {
      return device.write_shared(cell.block, {stripe.memory[role], stripe.cell_bytes()});
    });
  });
}

// `into` holds `blocks`, which lie in `rows`.
Status ParitySet::read_rows(Rows rows, Range<BlockAddress> blocks, MutableBytes into) {
  Roles failed;
  if (row_blocks_ == 1 || blocks.length() == 1) {
    const size_t role = blocks.begin.value % row_blocks_;
    if (read_cell(geometry_.cells_of(rows.begin.value)[role], into)) return {};
    failed.set(role);
  }
  Stripe stripe = make_stripe(rows);
  stripe.tried = failed;
  Roles wanted;
  for (uint64_t index = 0; index < std::min<uint64_t>(blocks.length(), row_blocks_); ++index)
    wanted.set((blocks.begin.value + index) % row_blocks_);
  TRY(obtain(stripe, wanted));
  for (uint64_t index = 0; index < blocks.length(); ++index)
    std::memcpy(&into[index * kBlockBytes], stripe.block(blocks.begin + index, row_blocks_),
                kBlockBytes);
  return {};
}

Status ParitySet::read(BlockAddress first, MutableBytes into) {
  const auto blocks = Range<BlockAddress>::of(first, into.size() / kBlockBytes);
  return for_each_stripe(blocks, [&](Rows rows) {
    const auto part = blocks.intersect(
        {BlockAddress(rows.begin.value * row_blocks_), BlockAddress(rows.end.value * row_blocks_)});
    return read_rows(rows, part,
                     into.subspan((part.begin - first) * kBlockBytes, part.length() * kBlockBytes));
  });
}

Status ParitySet::write(BlockAddress first, Bytes from) {
  INVARIANT(first.value % row_blocks_ == 0);
  return for_each_stripe(Range<BlockAddress>::of(first, from.size() / kBlockBytes), [&](Rows rows) {
    const Stripe stripe = make_stripe(rows);
    for (BlockAddress at(rows.begin.value * row_blocks_); at.value < rows.end.value * row_blocks_;
         at = at + 1) {
      const size_t offset = (at - first) * kBlockBytes;
      std::byte* block = stripe.block(at, row_blocks_);
      offset < from.size() ? std::memcpy(block, &from[offset], kBlockBytes)
                           : std::memset(block, 0, kBlockBytes);
    }
    const Roles all = first_roles(stripe.cells.size());
    const Roles data = first_roles(row_blocks_);
    parity_.solve(stripe.pointers(), stripe.cell_bytes(), data, all & ~data);
    return store(stripe, all);
  });
}

// A mirror's cells are the bytes as they came.
Status ParitySet::write_shared(BlockAddress first, const Slice& from) {
  if (row_blocks_ > 1) return write(first, from.bytes());
  return for_each_stripe(Range<BlockAddress>::of(first, from.size / kBlockBytes), [&](Rows rows) {
    Stripe stripe{rows, geometry_.cells_of(rows.begin.value)};
    stripe.memory.assign(stripe.cells.size(),
                         from.buffer + ((rows.begin.value - first.value) * kBlockBytes));
    return store(stripe, first_roles(stripe.cells.size()));
  });
}

Status ParitySet::rebuild(Range<BlockAddress> blocks) {
  return for_each_stripe(blocks, [&](Rows rows) -> Status {
    Stripe stripe = make_stripe(rows);
    const Roles wanted = roles_where(
        stripe, [&](size_t member) { return members()[member].state == MemberState::kRebuilding; });
    TRY(obtain(stripe, wanted));
    return store(stripe, wanted);
  });
}

// Whether the last of these cells are what the first make them.
bool ParitySet::agree(const Stripe& stripe, Roles roles) {
  const std::vector<size_t> all = each_of(roles);
  const Stripe scratch = make_stripe(stripe.rows);
  std::vector<std::byte*> cells = stripe.pointers();
  Roles spare;
  for (const size_t role : all | std::views::drop(row_blocks_)) {
    spare.set(role);
    cells[role] = scratch.memory[role].data();
  }
  parity_.solve(cells, stripe.cell_bytes(), roles & ~spare, spare);
  return std::ranges::all_of(each_of(spare), [&](size_t role) {
    return std::memcmp(cells[role], stripe.memory[role].data(), stripe.cell_bytes()) == 0;
  });
}

Status ParitySet::scrub_rows(Rows rows, Findings& findings) {
  Stripe stripe = make_stripe(rows);
  const Roles readable = roles_where(stripe, [&](size_t member) { return is_readable(member); });
  load(stripe, readable);
  const bool is_enough = stripe.known.count() >= row_blocks_;
  const bool is_consistent = is_enough && agree(stripe, stripe.known);
  if (is_consistent && stripe.known == readable) return {};
  if (rows.length() > 1 && readable.count() >= row_blocks_) {
    for (auto row = rows.begin; row < rows.end; row = row + 1)
      TRY(scrub_rows(Rows::of(row, 1), findings));
    return {};
  }
  if (is_enough && !is_consistent) {
    const std::vector<size_t> suspects = each_of(stripe.known);
    const auto culprit = std::ranges::find_if(suspects, [&](size_t role) {
      return suspects.size() >= row_blocks_ + 2 && agree(stripe, Roles(stripe.known).reset(role));
    });
    if (culprit == suspects.end()) {
      ++findings.doubtful;
      return {};
    }
    stripe.known.reset(*culprit);
  }
  const Roles bad = readable & ~stripe.known;
  TRY(obtain(stripe, bad | first_roles(row_blocks_)));
  TRY(store(stripe, bad));
  ++findings.mended;
  return {};
}

Status ParitySet::scrub(Range<BlockAddress> blocks, Findings& findings) {
  return for_each_stripe(blocks, [&](Rows rows) { return scrub_rows(rows, findings); });
}

}  // namespace sanfs
