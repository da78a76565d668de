#include "common/protocol/master.h"

namespace sanfs {

void to_wire(const Place& place, wire::Place* out) {
  out->set_member(raw(place.member));
  out->set_slot(place.slot);
  out->set_offset(place.offset);
}

void to_wire(const Master& master, wire::Master* out) {
  out->set_inode(raw(master.name.inode));
  out->set_offset(master.name.offset.value);
  out->set_length(master.name.length);
  out->set_version(master.name.version);
  to_wire(master.place, out->mutable_place());
}

Place from_wire(const wire::Place& place) {
  return {MemberId{place.member()}, place.slot(), place.offset()};
}

Master from_wire(const wire::Master& master) {
  return {
      {InodeNumber{master.inode()}, FileOffset(master.offset()), master.length(), master.version()},
      from_wire(master.place())};
}

}  // namespace sanfs
