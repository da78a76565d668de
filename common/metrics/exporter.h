#pragma once

#include <functional>
#include <map>

#include "common/base/latencies.h"
#include "common/base/result.h"
#include "common/io/sync.h"

namespace sanfs {

// One look at a program's figures.
class Samples {
 public:
  using Labels = std::map<std::string, std::string>;

  virtual ~Samples() = default;
  virtual void counter(const std::string& name, const std::string& help, uint64_t value,
                       const Labels& labels = {}) = 0;
  virtual void gauge(const std::string& name, const std::string& help, uint64_t value,
                     const Labels& labels = {}) = 0;
  virtual void histogram(const std::string& name, const std::string& help, const Latencies& value,
                         const Labels& labels = {}) = 0;
};

// Serves Prometheus. The library's threads see only a copy, which the loop makes now and then, so
// counting needs no atomics and a scrape never waits for the loop.
class Exporter {
 public:
  using Sampler = std::function<void(Samples&)>;

  // Null if `address` is empty. Each name gets `prefix`.
  static Result<std::unique_ptr<Exporter>> start(Loop& loop, const std::string& address,
                                                 std::string prefix);
  Exporter(const Exporter&) = delete;
  Exporter& operator=(const Exporter&) = delete;
  ~Exporter();

  void log_address() const;

  // While this lasts, its sampler adds to the figures. It may wait.
  class Source {
   public:
    Source(Exporter* exporter, Sampler sampler);
    Source(const Source&) = delete;
    Source& operator=(const Source&) = delete;
    ~Source();

   private:
    Exporter* exporter_;
  };

 private:
  class Web;

  Exporter(Loop& loop, std::string prefix, std::string address, std::unique_ptr<Web> web);
  void sample();

  Loop& loop_;
  std::string prefix_;
  std::string address_;
  std::unique_ptr<Web> web_;
  Sampler sampler_;
  Mutex sampling_;
  Chore ticker_;
};

}  // namespace sanfs
