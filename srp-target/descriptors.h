#pragma once

#include <vector>

#include "common/srp/scsi.h"

namespace sanfs::target {

// Where an initiator has one direction's data.
class DataBuffer {
 public:
  // Takes the descriptor off the front of `rest`, which is the end of `message`.
  static Result<DataBuffer> parse(srp::Format format, size_t count, Bytes& rest, Bytes message,
                                  std::optional<size_t> immediate_offset);

  [[nodiscard]] size_t size() const { return size_; }
  // These move no more than `size` bytes. A failure of the link is kAborted.
  Status fetch(Link& link, MutableBytes into);
  Status deliver(Link& link, Bytes from);

 private:
  Status complete_table(Link& link);
  template <class Span, class Step>
  Status for_each_piece(Link& link, Span bytes, Step step);

  size_t size_ = 0;
  ByteVector immediate_;
  std::vector<srp::DirectDescriptor> pieces_;
  std::optional<srp::DirectDescriptor> table_;  // If the command did not bring all the pieces.
};

}  // namespace sanfs::target
