#include "srp-target/volumes/rocks_records.h"

#include <rocksdb/db.h>

#include <cstdint>

#include "common/io/side_thread.h"

namespace sanfs::target {
namespace {

class RocksRecords final : public Records {
 public:
  RocksRecords(Blocker blocker, std::string folder)
      : folder_(std::move(folder)), blocker_(std::move(blocker)) {}

  Status open(rocksdb::Env& files) {
    rocksdb::Options options;
    options.env = &files;
    options.create_if_missing = true;
    options.keep_log_file_num = 2;
    options.write_buffer_size = 8 * kMiB;
    // The default would drop all that follows a damaged record, volumes and all.
    options.wal_recovery_mode = rocksdb::WALRecoveryMode::kTolerateCorruptedTailRecords;
    return run("open", [&] {
      rocksdb::DB* database = nullptr;
      rocksdb::Status status = rocksdb::DB::Open(options, folder_, &database);
      database_.reset(database);
      return status;
    });
  }

  Result<std::map<std::string, std::string>> read(const std::string& prefix) override {
    std::map<std::string, std::string> found;
    TRY(run("read", [&] {
      const std::unique_ptr<rocksdb::Iterator> at(database_->NewIterator({}));
      for (at->Seek(prefix); at->Valid() && at->key().starts_with(prefix); at->Next()) {
        found.emplace(at->key().ToString().substr(prefix.size()), at->value().ToString());
      }
      return at->status();
    }));
    return found;
  }

  Result<std::vector<std::string>> get(std::span<const std::string> keys) override {
    std::vector<std::string> values;
    TRY(run("read", [&] {
      for (const rocksdb::Status& status :
           database_->MultiGet({}, {keys.begin(), keys.end()}, &values)) {
        if (!status.ok() && !status.IsNotFound()) return status;
      }
      return rocksdb::Status::OK();
    }));
    return values;
  }

  Status apply(const Changes& changes, const std::string& erased_prefix) override {
    rocksdb::WriteBatch batch;
    if (!erased_prefix.empty()) {
      std::string end = erased_prefix;
      ++end.back();
      batch.DeleteRange(erased_prefix, end);
    }
    for (const auto& [key, value] : changes) value ? batch.Put(key, *value) : batch.Delete(key);
    rocksdb::WriteOptions options;
    options.sync = true;
    return run("write", [&] { return database_->Write(options, &batch); });
  }

 private:
  Status run(std::string_view verb, absl::FunctionRef<rocksdb::Status()> job) {
    rocksdb::Status status;
    blocker_([&] { status = job(); });
    if (status.ok()) return {};
    return fail(EIO, "cannot {} the state in {}: {}", verb, folder_, status.ToString());
  }

  std::string folder_;
  std::unique_ptr<rocksdb::DB> database_;
  Blocker blocker_;
};

}  // namespace

Result<std::unique_ptr<Records>> open_rocks_records(Blocker blocker, rocksdb::Env& files,
                                                    const std::string& folder) {
  auto records = std::make_unique<RocksRecords>(std::move(blocker), folder);
  TRY(records->open(files));
  return records;
}

Result<std::unique_ptr<Records>> open_rocks_records(HostLoop& loop, const std::string& folder) {
  auto blocker = [thread = std::make_unique<SideThread>(loop)](absl::FunctionRef<void()> call) {
    thread->run([&] {
      call();
      return 0;
    });
  };
  return open_rocks_records(std::move(blocker), *rocksdb::Env::Default(), folder);
}

}  // namespace sanfs::target
