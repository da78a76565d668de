#include "common/metrics/exporter.h"

#include <netdb.h>
#include <prometheus/exposer.h>
#include <prometheus/metric_family.h>

#include <mutex>

#include "common/base/log.h"
#include "common/base/threads.h"
#include "common/net/address.h"

namespace sanfs {
namespace {

constexpr Duration kInterval = 2s;

using Families = std::vector<prometheus::MetricFamily>;

double seconds_in(Duration duration) { return std::chrono::duration<double>(duration).count(); }

class Collection final : public Samples {
 public:
  explicit Collection(std::string prefix) : prefix_(std::move(prefix)) {}

  void counter(const std::string& name, const std::string& help, uint64_t value,
               const Labels& labels) override {
    add(name + "_total", help, prometheus::MetricType::Counter, labels).counter.value =
        static_cast<double>(value);
  }

  void gauge(const std::string& name, const std::string& help, uint64_t value,
             const Labels& labels) override {
    add(name, help, prometheus::MetricType::Gauge, labels).gauge.value = static_cast<double>(value);
  }

  void histogram(const std::string& name, const std::string& help, const Latencies& value,
                 const Labels& labels) override {
    auto& histogram =
        add(name + "_seconds", help, prometheus::MetricType::Histogram, labels).histogram;
    histogram.sample_sum = seconds_in(value.sum);
    for (size_t bucket = 0; bucket < Latencies::kBuckets; ++bucket) {
      const bool is_last = bucket + 1 == Latencies::kBuckets;
      histogram.bucket.push_back({histogram.sample_count += value.counts.at(bucket),
                                  is_last ? std::numeric_limits<double>::infinity()
                                          : seconds_in(Latencies::bound_of(bucket))});
    }
  }

  Families families;

 private:
  prometheus::ClientMetric& add(const std::string& name, const std::string& help,
                                prometheus::MetricType type, const Labels& labels) {
    auto family = std::ranges::find(families, prefix_ + name, &prometheus::MetricFamily::name);
    if (family == families.end()) family = families.insert(family, {prefix_ + name, help, type});
    prometheus::ClientMetric& metric = family->metric.emplace_back();
    for (const auto& [label, value] : labels) metric.label.push_back({label, value});
    return metric;
  }

  std::string prefix_;
};

}  // namespace

class Exporter::Web {
 public:
  explicit Web(const std::string& address) : exposer_(address) {
    exposer_.RegisterCollectable(latest_);
  }

  [[nodiscard]] int port() const { return exposer_.GetListeningPorts().front(); }

  void publish(Families families) {
    const std::scoped_lock lock(latest_->mutex);
    latest_->families.swap(families);
  }

 private:
  struct Latest final : prometheus::Collectable {
    Families Collect() const override {
      const std::scoped_lock lock(mutex);
      return families;
    }

    mutable std::mutex mutex;
    Families families;
  };

  std::shared_ptr<Latest> latest_ = std::make_shared<Latest>();
  prometheus::Exposer exposer_;
};

Result<std::unique_ptr<Exporter>> Exporter::start(Loop& loop, const std::string& address,
                                                  std::string prefix) {
  if (address.empty()) return nullptr;
  const Address named = TRY(Address::parse(address, 0));
  if (named.port == 0 && !address.ends_with(":0"))
    return fail(EINVAL, "metrics need HOST:PORT, not '{}'", address);
  Address numeric = Address::of(*TRY(named.resolve())->ai_addr);

  try {
    auto web = with_signals_blocked([&] { return std::make_unique<Web>(numeric.text()); });
    numeric.port = web->port();
    return std::unique_ptr<Exporter>(
        new Exporter(loop, std::move(prefix), numeric.text(), std::move(web)));
  } catch (const std::exception&) {
    return fail(
        EADDRINUSE,
        "cannot serve metrics on {}; the port may be in use, or the address not this host's",
        address);
  }
}

Exporter::Exporter(Loop& loop, std::string prefix, std::string address, std::unique_ptr<Web> web)
    : loop_(loop),
      prefix_(std::move(prefix)),
      address_(std::move(address)),
      web_(std::move(web)),
      ticker_(loop, [this] { sample(); }) {
  ticker_.schedule();
}

Exporter::~Exporter() = default;

void Exporter::sample() {
  const std::scoped_lock lock(sampling_);
  Collection collection(prefix_);
  Samples& samples = collection;
  if (sampler_) sampler_(samples);
  samples.gauge("serving", "1 unless it is starting, stopping or standing by.", sampler_ ? 1 : 0);
  samples.gauge("sampled_at_seconds",
                "When these figures were taken. It falls behind if the program hangs.",
                loop_.wall_time().seconds);
  web_->publish(std::move(collection.families));
  ticker_.schedule(kInterval);
}

void Exporter::log_address() const { log::info("metrics are at http://{}/metrics", address_); }

Exporter::Source::Source(Exporter* exporter, Sampler sampler) : exporter_(exporter) {
  if (exporter_ == nullptr) return;
  exporter_->sampler_ = std::move(sampler);
  exporter_->ticker_.schedule();
}

Exporter::Source::~Source() {
  if (exporter_ == nullptr) return;
  const std::scoped_lock lock(exporter_->sampling_);
  exporter_->sampler_ = nullptr;
}

}  // namespace sanfs
