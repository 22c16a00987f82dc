#include "server/select/planner.h"

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <memory>

#include "absl/strings/str_format.h"
#include "kernels/probe/roofline.h"

namespace rooftune {
namespace {

constexpr double kSlowestRate = 1e9;  // Operations or bytes a second.
// For a routine that makes no guess: it is forced on a problem that it does not suit.
constexpr double kUnguessedEfficiency = 0.05;

// A roofline counts a broadcast element once, but a kernel loads it each time, as a whole word.
double RepeatedLoadBytes(const Problem& problem) {
  double bytes = 0;
  for (const Layout& input : problem.inputs()) {
    const int64_t repeats = input.elements() - input.distinct_elements();
    bytes += static_cast<double>(repeats) * std::max<double>(SizeOf(input.dtype), sizeof(int32_t));
  }
  return bytes;
}

// To steps of 9%, which is many times the difference between two measurements.
double RoundedRate(double rate) {
  constexpr double kStepsPerDoubling = 8;
  return std::exp2(std::round(std::log2(rate) * kStepsPerDoubling) / kStepsPerDoubling);
}

}  // namespace

v1::DeviceInfo Planner::MeasuredDevice() const {
  v1::DeviceInfo device = device_;
  const std::shared_ptr<const v1::Roofline> roofline = roofline_.Get();
  if (roofline->peaks().empty() || roofline->bandwidths().empty()) return device;
  v1::DeviceRates& rates = *device.mutable_rates();
  for (const auto& [arithmetic, peak] : roofline->peaks()) {
    (*rates.mutable_peaks())[arithmetic] = RoundedRate(peak);
  }
  rates.set_read_bytes_per_second(
      RoundedRate(roofline->bandwidths().rbegin()->read_bytes_per_second()));
  rates.set_launch_seconds(RoundedRate(roofline->launch_seconds()));
  return device;
}

absl::Status Planner::CheckFits(const Problem& problem) const {
  for (const std::vector<Layout>* layouts : {&problem.inputs(), &problem.outputs()}) {
    for (const Layout& layout : *layouts) {
      if (layout.buffer_bytes() <= device_.max_buffer_bytes()) continue;
      return absl::ResourceExhaustedError(
          absl::StrFormat("a %s tensor of %d bytes is too big for %s, whose largest buffer has %d",
                          ShapeText(layout.shape), layout.buffer_bytes(),
                          device_.identity().model(), device_.max_buffer_bytes()));
    }
  }
  return absl::OkStatus();
}

v1::Bound Planner::Bound(const Problem& problem) const {
  return BoundOf(problem.cost(), *roofline_.Get());
}

double Planner::LeastSeconds(const Problem& problem) const {
  Cost cost = problem.cost();
  const double repeated_bytes = RepeatedLoadBytes(problem);
  const std::shared_ptr<const v1::Roofline> roofline = roofline_.Get();
  if (roofline->peaks().empty())
    return (cost.operations + cost.bytes() + repeated_bytes) / kSlowestRate;
  if (!roofline->peaks().contains(cost.arithmetic)) cost.arithmetic = "f32";
  double fastest_read = kSlowestRate;
  for (const v1::Bandwidth& bandwidth : roofline->bandwidths()) {
    fastest_read = std::max(fastest_read, bandwidth.read_bytes_per_second());
  }
  return std::max(BoundOf(cost, *roofline).seconds(), repeated_bytes / fastest_read);
}

double Planner::GuessedSeconds(const Problem& problem, const std::string& routine) const {
  double efficiency = kUnguessedEfficiency;
  for (const auto& [expected, blueprint] : catalog_.Guesses(problem, MeasuredDevice())) {
    if (expected <= 0 || (!routine.empty() && blueprint.routine() != routine)) continue;
    efficiency = std::min(expected, 1.0);
    break;
  }
  return LeastSeconds(problem) / efficiency;
}

double Planner::ExpectedSeconds(const Problem& problem, const v1::Choice& choice) const {
  if (choice.plan().launches().empty()) return 0;
  if (choice.timed_problem() == choice.problem())
    return std::max(choice.seconds(), LeastSeconds(problem));
  const double guessed = GuessedSeconds(problem, choice.blueprint().routine());
  // A timing of another shape cannot show a cost that grows faster than the bound, as a sort's
  // does.
  return choice.efficiency() > 0 ? std::max(guessed, LeastSeconds(problem) / choice.efficiency())
                                 : guessed;
}

}  // namespace rooftune
