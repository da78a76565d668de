#include "mds/store/transaction.h"

#include "mds/store/page_change.h"

namespace sanfs::mds {

Transaction::~Transaction() {
  for (const Edit& edit : edits_) {
    edit.page->bytes = *edit.page->committed;
    edit.page->committed.reset();
    edit.page->verified = edit.page->verified && !edit.from_zeros;
    if (!edit.was_cached) store_->cache_.erase(edit.page->location);
  }
}

Result<PagePointer> Transaction::fetch(Location location, Magic magic, Validator validate) {
  auto fetched = [&]() -> Result<PagePointer> {
    PagePointer page = TRY(store_->load(location));
    if (!page->verified || header_of(page->bytes).magic != magic) {
      TRY(verify_block(page->bytes, magic, store_->filesystem(), location));
      if (validate != nullptr) TRY(validate(*page));
      page->verified = true;
    }
    return page;
  }();
  if (!fetched) store_->note_bad_page(location.ag, fetched.error());
  return fetched;
}

PagePointer Transaction::create(Location location, Magic magic) {
  PagePointer page = store_->cache_.find(location);
  const bool was_cached = page != nullptr;
  if (!was_cached) page = store_->cache_.insert(location);
  start_block(edit(page), magic, store_->filesystem(), location);
  page->verified = true;
  Edit& record = *std::ranges::find(edits_, page, &Edit::page);
  record.from_zeros = true;
  record.was_cached = record.was_cached && was_cached;
  return page;
}

MutableBytes Transaction::edit(const PagePointer& page) {
  if (!page->committed) {
    page->committed = std::make_unique<PageBytes>(page->bytes);
    edits_.push_back({page});
  }
  return page->bytes;
}

Status Transaction::rewrite(Location location, Magic magic) {
  const PagePointer page = TRY(store_->load(location));
  TRY(verify_block(page->bytes, magic, store_->filesystem(), location));
  store_->cache_.mark_dirty(page);
  return {};
}

Status Transaction::commit() {
  ByteVector records;
  for (const Edit& edit : edits_) {
    Page& page = *edit.page;
    if (!edit.from_zeros && page.bytes == *page.committed) continue;
    seal_block(page.bytes, sequence());
    encode_change(records, page.location, edit.from_zeros ? nullptr : page.committed.get(),
                  page.bytes);
  }
  const Sequence own = sequence();
  if (!records.empty()) TRY(store_->commit(records));
  for (const Edit& edit : std::exchange(edits_, {})) {
    edit.page->committed.reset();
    if (header_of(edit.page->bytes).sequence == own) store_->cache_.mark_dirty(edit.page);
  }
  return {};
}

}  // namespace sanfs::mds
