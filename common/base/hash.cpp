#include "common/base/hash.h"

#include <isa-l/crc.h>
#include <sodium.h>

namespace sanfs {
namespace {

const unsigned char* as_unsigned(Bytes bytes) {
  return reinterpret_cast<const unsigned char*>(bytes.data());
}

}  // namespace

uint32_t crc32c(Bytes bytes) {
  // ISA-L only reads the buffer, and leaves the standard's two inversions to its caller.
  return ~crc32_iscsi(const_cast<unsigned char*>(as_unsigned(bytes)),
                      static_cast<int>(bytes.size()), ~0U);
}

uint64_t keyed_hash(const HashKey& key, Bytes bytes) {
  std::array<unsigned char, crypto_shorthash_siphash24_BYTES> digest{};
  crypto_shorthash_siphash24(digest.data(), as_unsigned(bytes), bytes.size(), as_unsigned(key));
  return boost::endian::load_little_u64(digest.data());
}

uint64_t fingerprint(Bytes bytes) {
  std::array<unsigned char, crypto_hash_sha256_BYTES> digest{};
  crypto_hash_sha256(digest.data(), as_unsigned(bytes), bytes.size());
  return boost::endian::load_big_u64(digest.data());
}

}  // namespace sanfs
