#include "common/io/kernel_reservations.h"

#include <linux/pr.h>
#include <sys/ioctl.h>

#include "common/base/hash.h"
#include "common/base/host.h"
#include "common/io/side_thread.h"

namespace sanfs {
namespace {

// With this type the reservation outlives whoever took it.
constexpr uint32_t kType = PR_WRITE_EXCLUSIVE_ALL_REGS;

// Before Linux 6.2, the low byte of a result is the device's own status.
constexpr int kScsiConflict = 0x18;
constexpr int kNvmeConflict = 0x83;

class KernelReservations final : public Reservations {
 public:
  KernelReservations(HostLoop& loop, int file, uint64_t device, std::string path)
      : loop_(loop), file_(file), path_(std::move(path)) {
    const std::array<uint64_t, 2> nexus{Host::current().boot, device};
    key_ = fingerprint(std::as_bytes(std::span(nexus))) | 1;
  }

  [[nodiscard]] bool covers_host() const override { return true; }
  [[nodiscard]] uint64_t key() const override { return key_; }

  // Replacing a key with itself changes nothing, and works only if it is there.
  Result<bool> is_registered() override {
    const Status renewed = issue("register on", IOC_PR_REGISTER, pr_registration{key_, key_});
    if (renewed || renewed.error().code == EBADE) return renewed.has_value();
    return fail(ENOTSUP, "{}", renewed.error().text());
  }

  Status register_key() override {
    return issue("register on", IOC_PR_REGISTER, pr_registration{0, key_, PR_FL_IGNORE_KEY});
  }

  Status reserve() override {
    return issue("reserve", IOC_PR_RESERVE, pr_reservation{key_, kType});
  }

  // Not every target can abort. A plain preemption waits its turn behind what is in flight.
  Status preempt(uint64_t key) override {
    const pr_preempt request{key_, key, kType};
    Status done = issue("preempt a key on", IOC_PR_PREEMPT_ABORT, request);
    if (!done) done = issue("preempt a key on", IOC_PR_PREEMPT, request);
    const bool was_absent = !done && done.error().code == EBADE && TRY(is_registered());
    return was_absent ? Status() : done;
  }

 private:
  template <class Request>
  Status issue(std::string_view verb, unsigned long command, const Request& request) {
    const int result = run_aside(loop_, [&] {
      const int status = ::ioctl(file_, command, &request);
      return status < 0 ? -errno : status;
    });
    if (result == 0) return {};
    if (result < 0) return fail_system(-result, fmt::format("cannot {} {}", verb, path_));
    const bool conflicts = (result & 0xff) == kScsiConflict || (result & 0xff) == kNvmeConflict;
    return fail(conflicts ? EBADE : EIO, "cannot {} {}: {}", verb, path_,
                conflicts ? "reservation conflict" : fmt::format("status {:#x}", result));
  }

  HostLoop& loop_;
  int file_;
  std::string path_;
  uint64_t key_;
};

}  // namespace

std::unique_ptr<Reservations> kernel_reservations(HostLoop& loop, int file, uint64_t device,
                                                  std::string path) {
  return std::make_unique<KernelReservations>(loop, file, device, std::move(path));
}

}  // namespace sanfs
