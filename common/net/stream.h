// Byte streams, which carry the control path and, without RDMA, the data path too.
#pragma once

#include <functional>
#include <memory>
#include <string>

#include "common/base/bytes.h"
#include "common/base/result.h"

namespace sanfs {

// A reliable byte stream. One fiber may read while another writes.
class Stream {
 public:
  virtual ~Stream() = default;

  // Waits for at least one byte. The end of the stream is an error.
  virtual Result<size_t> read(MutableBytes into) = 0;
  virtual Status write(Bytes bytes) = 0;
  // The same, but some of it may be held back until the next `write`.
  virtual Status write_part(Bytes bytes) { return write(bytes); }

  // Fails every pending and later call, here and at the other end.
  virtual void close() = 0;

  [[nodiscard]] virtual std::string peer() const = 0;
  // Whether the peer has proved the admin key.
  [[nodiscard]] virtual bool is_admin() const { return false; }
};

inline Status read_exactly(Stream& stream, MutableBytes into) {
  while (!into.empty()) into = into.subspan(TRY(stream.read(into)));
  return {};
}

class Listener {
 public:
  virtual ~Listener() = default;

  // Fails only once the listener is closed.
  virtual Result<std::unique_ptr<Stream>> accept() = 0;
  virtual void close() = 0;
};

// Connects to one address.
using Dialer = std::function<Result<std::unique_ptr<Stream>>()>;

}  // namespace sanfs
