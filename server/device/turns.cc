#include "server/device/turns.h"

#include <algorithm>

#include "absl/time/clock.h"

namespace rooftune {
namespace {

constexpr absl::Duration kQuiet = absl::Milliseconds(20);
constexpr absl::Duration kIdleDrain = absl::Milliseconds(1);  // A longer one found work.
constexpr int kClientTimePerTuningTime = 9;

}  // namespace

Turns::ClientPass::ClientPass(Turns& turns) : turns_(turns) {
  const absl::MutexLock lock(&turns.mutex_);
  turns.waiting_++;
  turns.mutex_.Await(absl::Condition(&turns, &Turns::NotTuning));
  turns.waiting_--;
  turns.clients_++;
  turns.last_client_ = absl::Now();
}

Turns::ClientPass::~ClientPass() {
  const absl::MutexLock lock(&turns_.mutex_);
  turns_.clients_--;
}

void Turns::BeginTuningTurn() {
  for (;;) {
    const absl::Time before = absl::Now();
    drain_();
    const absl::Time now = absl::Now();

    absl::ReleasableMutexLock lock(&mutex_);
    mutex_.Await(absl::Condition(this, &Turns::NoneWaiting));
    if (now - before > kIdleDrain) last_client_ = now;
    const absl::Time start = std::min(last_client_ + kQuiet, next_due_);
    if (start <= now) {
      tuning_ = true;
      mutex_.Await(absl::Condition(this, &Turns::NoClients));
      break;
    }
    lock.Release();
    absl::SleepFor(start - now);
  }
  drain_();
  turn_start_ = absl::Now();
}

void Turns::EndTuningTurn() {
  const absl::Time now = absl::Now();
  next_due_ = now + kClientTimePerTuningTime * (now - turn_start_);
  const absl::MutexLock lock(&mutex_);
  tuning_ = false;
}

}  // namespace rooftune
