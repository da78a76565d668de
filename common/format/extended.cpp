#include "common/format/extended.h"

#include "common/format/records.h"

namespace sanfs {

std::string encode_extended(const ExtendedAttributes& attributes) {
  std::string encoded;
  for (const auto& [name, value] : attributes) {
    encoded += as_text(packed_bytes(ExtendedRecord{name.size(), value.size()}));
    encoded += name;
    encoded += value;
  }
  return encoded;
}

Result<ExtendedAttributes> decode_extended(std::string_view encoded) {
  ExtendedAttributes attributes;
  for (Bytes rest = text_bytes(encoded); !rest.empty();) {
    const auto* record = consume<ExtendedRecord>(rest);
    if (record == nullptr || rest.size() < size_t{record->name_bytes} + record->value_bytes) {
      return fail(EIO, "an inode's extended attributes are damaged");
    }
    attributes.emplace(as_text(rest.first(record->name_bytes)),
                       as_text(rest.subspan(record->name_bytes, record->value_bytes)));
    rest = rest.subspan(record->name_bytes + record->value_bytes);
  }
  return attributes;
}

}  // namespace sanfs
