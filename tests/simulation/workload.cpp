#include "tests/simulation/workload.h"

namespace sanfs::test {
namespace {

using client::OpenFile;

constexpr size_t kNamesPerDirectory = 4;
constexpr size_t kMostHeldFiles = 4;
constexpr size_t kLongestHistory = 12;

std::string& next_version(std::vector<std::string>& history) {
  return history.emplace_back(std::string(history.back()));
}

// Each byte must be one that the file had there at some time, and past its end it had zeros.
bool could_remain(std::string_view found, const std::vector<std::string>& history) {
  const auto [shortest, longest] = std::ranges::minmax_element(history, {}, &std::string::size);
  if (found.size() < shortest->size() || found.size() > longest->size()) return false;
  for (size_t at = 0; at < found.size();) {
    size_t reach = at;
    for (const std::string_view version : history) {
      size_t end = at;
      while (end < found.size() && found[end] == (end < version.size() ? version[end] : '\0'))
        ++end;
      reach = std::max(reach, end);
    }
    if (reach == at) return false;
    at = reach;
  }
  return true;
}

template <class Map>
std::set<std::string> keys_of(const Map& map) {
  std::set<std::string> keys;
  for (const auto& [key, value] : map) keys.insert(key);
  return keys;
}

}  // namespace

void Workload::make_directories(Client& client) {
  must(client.make("d0", S_IFDIR | 0755));
  const auto last = must(client.make("d1", S_IFDIR | 0755));
  must(client->write_behind.commit(*last, true));
}

std::string Workload::random_path() {
  const uint64_t index = random_.below(2 * kNamesPerDirectory);
  return fmt::format("d{}/{}{}", index % 2, prefix_, index / 2);
}

Status Workload::step(std::span<Client* const> clients) {
  Client& client = **random_.pick(clients);
  if (names_.back().empty() || random_.one_in(5)) return change_names(client);
  if (held_.empty() || random_.one_in(4)) {
    const auto [path, contents] = *random_.pick(names_.back());
    if (held_.size() == kMostHeldFiles) held_.erase(random_.pick(held_));
    held_.push_back({TRY(client.open(path)), &client, contents});
    if (is_evicted) return fail(EIO);
  }
  return use_file(*random_.pick(held_));
}

// A crash keeps a prefix of each client's changes, so one history serves only if they are in order.
Status Workload::turn_to(Client& client) {
  Client* last = std::exchange(last_client_, &client);
  if (expects_crash && last != nullptr && last != &client) {
    TRY((*last)->path.server.call(wire::GetUsage()));
  }
  return {};
}

void Workload::change_model(std::function<void(Names&)> change) {
  change(names_.emplace_back(Names(names_.back())));
  last_change_ = std::move(change);
}

// The model changes first, since a crash may come between the change and its answer.
Status Workload::change_names(Client& client) {
  TRY(turn_to(client));
  const std::string path = random_path();
  const std::string other = random_path();
  const Names now = names_.back();
  if (!now.contains(path)) {
    const auto absent = client.find(path);
    if (code_of(absent) == EIO) return fail(absent.error());
    if (is_evicted) return fail(EIO);
    EXPECT_EQ(code_of(absent), ENOENT) << path;
    change_model([path](Names& names) { names.emplace(path, std::make_shared<Contents>(1)); });
    TRY(client.make(path));
    return {};
  }
  if (random_.one_in(3)) {
    change_model([path](Names& names) { names.erase(path); });
    return client.remove(path);
  }
  if (!now.contains(other) && random_.one_in(3)) {
    change_model([path, other](Names& names) {
      if (names.contains(path)) names.emplace(other, names.at(path));
    });
    return client.link(path, other);
  }
  if (random_.one_in(3) || (now.contains(other) && now.at(other) == now.at(path))) {
    const auto listed = TRY(own_paths(client));
    if (is_evicted) return fail(EIO);
    EXPECT_EQ(listed, keys_of(now));
    return {};
  }
  change_model([path, other](Names& names) {
    if (const auto moved = names.extract(path)) names[other] = moved.mapped();
  });
  return client.rename(path, other);
}

Status Workload::use_file(Handle& handle) {
  Contents& history = *handle.contents;
  if (history.size() >= kLongestHistory || random_.one_in(12)) return sync(handle);
  if (random_.one_in(2)) return write_somewhere(handle);
  if (random_.one_in(5)) return reshape_somewhere(handle);
  if (random_.one_in(8)) return check_holes(handle);
  client::Properties& properties = (*handle.client)->properties;
  if (random_.one_in(4)) {
    const uint64_t size = random_.any_scale(offset_bits_) - 1;
    next_version(history).resize(size);
    return properties.resize(handle.file->inode(), size);
  }
  const std::string_view expected = history.back();
  const uint64_t size = TRY(properties.attributes(handle.file->inode())).size;
  TRY(handle.file->check_losses());
  EXPECT_EQ(size, expected.size());
  // Several in a row, to start the read-ahead.
  size_t offset = random_.below(expected.size() + 1);
  for (uint64_t reads = random_.any_scale(3); reads > 0; --reads) {
    const size_t length = random_.any_scale(length_bits_);
    const std::string found = TRY(read(*handle.file, offset, length));
    TRY(handle.file->check_losses());
    EXPECT_TRUE(found == expected.substr(offset, length)) << length << " bytes at " << offset;
    offset = std::min(offset + length, expected.size());
  }
  return {};
}

Status Workload::write_somewhere(Handle& handle) {
  std::string& contents = next_version(*handle.contents);
  const bool appends = contents.size() < (1U << offset_bits_) && random_.one_in(4);
  const size_t grain = random_.one_in(offset_bits_ > 10 ? 3 : 30) ? kBlockBytes : 1;
  const size_t offset =
      appends ? contents.size() : (random_.any_scale(offset_bits_) - 1) / grain * grain;
  const std::string bytes = random_.text(divide_up(random_.any_scale(length_bits_), grain) * grain);
  contents.resize(std::max(contents.size(), offset + bytes.size()));
  contents.replace(offset, bytes.size(), bytes);
  return write(*handle.file, appends ? std::nullopt : std::optional(offset), bytes,
               random_.one_in(6) ? OpenFile::Reach::kDevice : OpenFile::Reach::kMemory);
}

Status Workload::reshape_somewhere(Handle& handle) {
  std::string& contents = next_version(*handle.contents);
  const size_t offset = random_.any_scale(offset_bits_) - 1;
  const size_t length = random_.any_scale(length_bits_);
  const bool allocates = random_.one_in(2);
  const OpenFile::Reshaping reshaping{.punches = !allocates || random_.one_in(2),
                                      .allocates = allocates,
                                      .extends = allocates && random_.one_in(2)};
  if (reshaping.extends) contents.resize(std::max(contents.size(), offset + length));
  if (reshaping.punches && offset < contents.size()) {
    std::fill_n(&contents[offset], std::min(length, contents.size() - offset), '\0');
  }
  return handle.file->reshape(ByteRange::of(FileOffset(offset), length), reshaping);
}

Status Workload::check_holes(Handle& handle) {
  const std::string_view expected = handle.contents->back();
  for (FileOffset at; at.value < expected.size();) {
    const FileOffset hole = TRY(handle.file->seek(at, false));
    auto data = handle.file->seek(hole, true);
    if (code_of(data) == ENXIO) data = FileOffset(expected.size());
    at = TRY(std::move(data));
    EXPECT_GE(expected.find_first_not_of('\0', hole.value), at.value);
  }
  return {};
}

// As on a local disk, it covers what was written through any handle, and the names so far.
Status Workload::sync(Handle& handle) {
  TRY(turn_to(*handle.client));
  TRY(handle.file->sync());
  handle.contents->erase(handle.contents->begin(), handle.contents->end() - 1);
  names_.erase(names_.begin(), names_.end() - 1);
  return {};
}

Result<std::set<std::string>> Workload::own_paths(Client& client) const {
  std::set<std::string> paths;
  for (const std::string directory : {"d0/", "d1/"}) {
    for (const auto& [name, inode] : TRY(client.list(directory, {&prefix_, 1}))) {
      if (name.front() == prefix_) paths.insert(directory + name);
    }
  }
  return paths;
}

std::string Workload::describe(const std::map<std::string, std::string>& found) const {
  std::string text = "found";
  for (const auto& [path, bytes] : found) text += fmt::format(" {}:{}", path, bytes.size());
  for (const Names& names : names_) {
    text += "\nnot";
    for (const auto& [path, history] : names) {
      const bool fits = found.contains(path) && could_remain(found.at(path), *history);
      text += fmt::format(" {}{}", fits ? "" : "!", path);
      for (const std::string& version : *history) text += fmt::format(":{}", version.size());
    }
  }
  return text;
}

void Workload::check_after_crash(Client& client) {
  std::map<std::string, std::string> found;
  for (const std::string& path : must(own_paths(client))) found[path] = must(client.read_all(path));
  if (std::exchange(is_evicted, false) && last_change_) {
    for (Names names : auto(names_)) last_change_(names_.emplace_back(std::move(names)));
  }
  last_change_ = nullptr;
  const auto explains = [&](const Names& names) {
    return keys_of(names) == keys_of(found) && std::ranges::all_of(names, [&](const auto& name) {
             return could_remain(found.at(name.first), *name.second);
           });
  };
  EXPECT_TRUE(std::ranges::any_of(names_, explains)) << describe(found);

  Names survivors;
  std::map<InodeNumber, std::shared_ptr<Contents>> files;
  for (const auto& [path, bytes] : found) {
    const InodeNumber inode = must(client.find(path))->number;
    survivors[path] = files.try_emplace(inode, std::make_shared<Contents>(1, bytes)).first->second;
  }
  names_ = {survivors};
}

void Workload::check_exactly(Client& client) {
  EXPECT_EQ(must(own_paths(client)), keys_of(names_.back()));
  for (const auto& [path, history] : names_.back()) {
    EXPECT_TRUE(must(client.read_all(path)) == history->back()) << path;
  }
}

}  // namespace sanfs::test
