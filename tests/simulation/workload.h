// One program that works on files of its own, through any of the clients, and knows what it must
// find: at every moment while the cluster runs, and after a crash.
#pragma once

#include "tests/support/cluster.h"

namespace sanfs::test {

class Workload {
 public:
  // All workloads share the directories "d0" and "d1". This one's names start with `prefix`.
  // Its offsets stay below 2^`offset_bits`.
  Workload(SeededRandom& random, char prefix, unsigned offset_bits = 22)
      : random_(random),
        prefix_(prefix),
        offset_bits_(offset_bits),
        length_bits_(offset_bits - 2) {}

  static void make_directories(Client& client);

  // One random operation. An error means that the cluster has crashed.
  Status step(std::span<Client* const> clients);
  void close_files() {
    held_.clear();
    last_client_ = nullptr;
  }
  bool expects_crash = false;
  bool is_evicted = false;  // Then its last call may go on from a state that has lost changes.

  // Holds what is there against what a crash may have left, and goes on from it.
  void check_after_crash(Client& client);
  void check_exactly(Client& client);

 private:
  // Each history starts with what is known to be durable, and ends with the present.
  using Contents = std::vector<std::string>;
  using Names = std::map<std::string, std::shared_ptr<Contents>>;

  struct Handle {
    std::unique_ptr<client::OpenFile> file;
    Client* client = nullptr;
    std::shared_ptr<Contents> contents;
  };

  std::string random_path();
  void change_model(std::function<void(Names&)> change);
  Status turn_to(Client& client);
  Status change_names(Client& client);
  Status use_file(Handle& handle);
  Status write_somewhere(Handle& handle);
  Status reshape_somewhere(Handle& handle);
  Status check_holes(Handle& handle);
  Status sync(Handle& handle);
  [[nodiscard]] std::string describe(const std::map<std::string, std::string>& found) const;
  Result<std::set<std::string>> own_paths(Client& client) const;

  SeededRandom& random_;
  char prefix_;
  unsigned offset_bits_;
  unsigned length_bits_;
  std::vector<Names> names_{1};
  std::function<void(Names&)> last_change_;
  std::list<Handle> held_;
  Client* last_client_ = nullptr;
};

}  // namespace sanfs::test
