#include "client/data/read_ahead.h"

namespace sanfs::client {
namespace {

constexpr uint64_t kChunkBytes = Portion::kUnitBytes;  // So none reaches past a lease.
constexpr uint64_t kWindowBytes = 8 * kMiB;
constexpr uint64_t kShortestStreakBytes = 128 * kKiB;
constexpr Duration kKeepTime = 1s;
// It costs less to read what a program steps over, if that is not much more than it reads.
constexpr uint64_t kLongestStepBytes = 256 * kKiB;
constexpr uint64_t kLongestStepInReads = 3;

}  // namespace

ReadAhead::ReadAhead(DataPath& path, FileData& file)
    : path_(path), file_(file), expiry_(path.loop, [this] { drop_if_idle(); }) {}

Result<std::vector<Slice>> ReadAhead::read(ByteRange range) {
  range.end = std::min(range.end, file_.size());
  if (range.empty()) return std::vector<Slice>();
  const uint64_t longest_step = std::min(kLongestStepBytes, kLongestStepInReads * range.length());
  if (range.begin < next_ || range.begin > next_ + longest_step || version_ != file_.version()) {
    chunks_.clear();
    streak_bytes_ = 0;
    version_ = file_.version();
  }
  const bool streaming = streak_bytes_ >= kShortestStreakBytes;
  streak_bytes_ += range.length();
  next_ = range.end;
  if (!streaming) return std::vector{TRY(file_.read(range))};

  while (!chunks_.empty() && chunks_.front()->range.end <= range.begin) chunks_.pop_front();
  fetch({chunks_.empty() ? range.begin : chunks_.back()->range.end, range.end});
  fetch_beyond(range.end);
  std::vector<std::shared_ptr<Chunk>> needed;
  while (!chunks_.empty() && chunks_.front()->range.begin < range.end) {
    needed.push_back(chunks_.front());
    if (chunks_.front()->range.end > range.end) break;
    chunks_.pop_front();
  }

  std::vector<Slice> slices;
  for (const auto& chunk : needed) {
    chunk->ended.wait([&] { return chunk->outcome.has_value(); });
    const ByteRange part = chunk->range.intersect(range);
    const Result<Slice>& whole = *chunk->outcome;  // NOLINT(bugprone-unchecked-optional-access)
    // A bad block ahead, or a truncation since, must not spoil this read.
    if (!whole || whole->size != chunk->range.length()) return std::vector{TRY(file_.read(range))};
    slices.push_back({whole->buffer + (part.begin - chunk->range.begin), part.length()});
  }
  return slices;
}

void ReadAhead::fetch(ByteRange range) {
  if (range.empty()) return;
  const auto chunk = chunks_.emplace_back(std::make_shared<Chunk>(Chunk{range}));
  // Counted from now, though its buffer comes later.
  path_.read_ahead.used_bytes += range.length();
  file_.background().spawn([&path = path_, &file = file_, chunk] {
    const Result<Slice>& slice = chunk->outcome.emplace(file.read(chunk->range));
    path.read_ahead.used_bytes -= chunk->range.length();
    if (slice && slice->size > 0) slice->buffer.charge_to(path.read_ahead);
    chunk->ended.notify_all();
  });
}

void ReadAhead::fetch_beyond(FileOffset position) {
  const FileOffset until =
      std::min({file_.size(), file_.holding().readable.piece_around(position).end,
                position + std::min(2 * streak_bytes_, kWindowBytes)});
  while (chunks_.back()->range.end < until && !path_.read_ahead.exhausted()) {
    const FileOffset begin = chunks_.back()->range.end;
    fetch({begin, std::min(file_.size(), begin + (kChunkBytes - (begin.value % kChunkBytes)))});
  }
  recently_used_ = true;
  expiry_.schedule(kKeepTime);
}

void ReadAhead::drop_if_idle() {
  if (std::exchange(recently_used_, false)) {
    expiry_.schedule(kKeepTime);
  } else {
    chunks_.clear();
  }
}

}  // namespace sanfs::client
