#include "srp-target/descriptors.h"

#include <algorithm>

namespace sanfs::target {
namespace {

using srp::DirectDescriptor;
using srp::Format;

constexpr size_t kMostPieces = 4096;

Failure malformed() { return srp::refuse(srp::Refusal::kBadDescriptor); }

bool add_up_to(const std::vector<DirectDescriptor>& pieces, size_t size) {
  uint64_t total = 0;
  for (const DirectDescriptor& piece : pieces) {
    if (piece.address + piece.length < piece.address) return false;
    total += piece.length;
  }
  return total == size;
}

}  // namespace

Result<DataBuffer> DataBuffer::parse(Format format, size_t count, Bytes& rest, Bytes message,
                                     std::optional<size_t> immediate_offset) {
  DataBuffer buffer;
  if (format == Format::kNone) return buffer;
  if (format == Format::kImmediate) {
    const auto* immediate = consume<srp::ImmediateDescriptor>(rest);
    if (immediate == nullptr || !immediate_offset ||
        *immediate_offset + immediate->length > message.size())
      return malformed();
    buffer.size_ = immediate->length;
    append(buffer.immediate_, message.subspan(*immediate_offset, buffer.size_));
    return buffer;
  }
  if (format == Format::kIndirect) {
    const auto* indirect = consume<srp::IndirectDescriptor>(rest);
    if (indirect == nullptr || indirect->table.length % sizeof(DirectDescriptor) != 0)
      return malformed();
    const size_t total_count = indirect->table.length / sizeof(DirectDescriptor);
    if (total_count < count || total_count > kMostPieces) return malformed();
    if (total_count > count) buffer.table_ = indirect->table;
    buffer.size_ = indirect->length;
  } else if (format != Format::kDirect) {
    return malformed();
  }
  while (buffer.pieces_.size() < (format == Format::kDirect ? 1 : count)) {
    const auto* piece = consume<DirectDescriptor>(rest);
    if (piece == nullptr) return malformed();
    buffer.pieces_.push_back(*piece);
  }
  if (format == Format::kDirect) buffer.size_ = buffer.pieces_.front().length;
  if (!buffer.table_ && !add_up_to(buffer.pieces_, buffer.size_)) return malformed();
  return buffer;
}

Status DataBuffer::complete_table(Link& link) {
  const auto table = std::exchange(table_, {});
  if (!table) return {};
  pieces_.resize(table->length / sizeof(DirectDescriptor));
  if (!link.read(table->memory(), std::as_writable_bytes(std::span(pieces_))))
    return srp::refuse(srp::Refusal::kAborted);
  return add_up_to(pieces_, size_) ? Status() : malformed();
}

template <class Span, class Step>
Status DataBuffer::for_each_piece(Link& link, Span bytes, Step step) {
  TRY(complete_table(link));
  for (const DirectDescriptor& piece : pieces_) {
    const Span part = piece_of(bytes, 0, piece.length);
    if (!part.empty() && !(link.*step)(piece.memory(), part))
      return srp::refuse(srp::Refusal::kAborted);
    bytes = bytes.subspan(part.size());
  }
  return {};
}

Status DataBuffer::fetch(Link& link, MutableBytes into) {
  if (into.size() > size_) return malformed();
  std::ranges::copy(piece_of(Bytes(immediate_), 0, into.size()), into.begin());
  return for_each_piece(link, into, &Link::read);
}

Status DataBuffer::deliver(Link& link, Bytes from) {
  return for_each_piece(link, from, &Link::write);
}

}  // namespace sanfs::target
