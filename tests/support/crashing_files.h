#pragma once

#include <rocksdb/env.h>

#include <filesystem>
#include <map>
#include <mutex>

#include "tests/support/testing.h"

namespace sanfs::test {

// Real files for RocksDB, which at a power cut lose some of what they have not synced. Their names
// are taken to be durable at once.
class CrashingFiles final : public rocksdb::EnvWrapper {
 public:
  CrashingFiles() : EnvWrapper(Env::Default()) {
    folder = std::filesystem::temp_directory_path() / "sanfs-test-XXXXXX";
    INVARIANT(::mkdtemp(folder.data()) != nullptr);
  }
  CrashingFiles(const CrashingFiles&) = delete;
  CrashingFiles& operator=(const CrashingFiles&) = delete;
  ~CrashingFiles() override { std::filesystem::remove_all(folder); }

  rocksdb::Status NewWritableFile(const std::string& path,
                                  std::unique_ptr<rocksdb::WritableFile>* file,
                                  const rocksdb::EnvOptions& options) override {
    rocksdb::EnvOptions plain = options;
    plain.allow_fallocate = false;
    rocksdb::Status status = target()->NewWritableFile(path, file, plain);
    if (status.ok()) *file = std::make_unique<File>(*this, path, std::move(*file));
    return status;
  }

  // Once the database is closed.
  void cut_power(SeededRandom& random) {
    for (const auto& [path, synced] : std::exchange(synced_, {})) {
      std::error_code gone;
      const uint64_t size = std::filesystem::file_size(path, gone);
      if (!gone)
        std::filesystem::resize_file(
            path, random.one_in(3) ? size : synced + random.below(size - synced + 1));
    }
    is_off = false;
  }

  std::string folder;
  std::atomic<bool> is_off = false;
  // Called before a sync of the log, on the thread that writes.
  std::function<void()> before_sync;

 private:
  class File final : public rocksdb::WritableFileWrapper {
   public:
    File(CrashingFiles& files, std::string path, std::unique_ptr<rocksdb::WritableFile> file)
        : WritableFileWrapper(file.get()),
          files_(files),
          path_(std::move(path)),
          file_(std::move(file)) {
      note_synced();
    }

    rocksdb::Status Append(const rocksdb::Slice& data) override {
      return files_.is_off ? powerless() : file_->Append(data);
    }
    rocksdb::Status Append(const rocksdb::Slice& data,
                           const rocksdb::DataVerificationInfo& /*info*/) override {
      return Append(data);
    }

    rocksdb::Status Sync() override {
      if (path_.ends_with(".log") && files_.before_sync) files_.before_sync();
      if (files_.is_off) return powerless();
      note_synced();
      return {};
    }
    rocksdb::Status Fsync() override { return Sync(); }

   private:
    static rocksdb::Status powerless() { return rocksdb::Status::IOError("the power is off"); }

    void note_synced() {
      const std::scoped_lock lock(files_.mutex_);
      files_.synced_[path_] = file_->GetFileSize();
    }

    CrashingFiles& files_;
    std::string path_;
    std::unique_ptr<rocksdb::WritableFile> file_;
  };

  std::mutex mutex_;
  std::map<std::string, uint64_t> synced_;  // Under `mutex_`.
};

}  // namespace sanfs::test
