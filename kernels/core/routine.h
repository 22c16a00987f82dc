// A family of kernels for one operation.
#ifndef ROOFTUNE_KERNELS_CORE_ROUTINE_H_
#define ROOFTUNE_KERNELS_CORE_ROUTINE_H_

#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/core/blueprint.h"
#include "kernels/core/plan_builder.h"
#include "kernels/core/problem.h"
#include "rooftune/v1/plan.pb.h"

namespace rooftune {

// One dimension of a routine's search space.
struct Parameter {
  std::string name;
  std::vector<int> values;  // In an order in which neighbours behave alike.
};

// How a routine has changed since its first release, so that stored results keep their meaning.
struct RoutineHistory {
  // For each parameter that was added later: the value that gives the old behaviour. Stored kernel
  // ids lack the parameter, so a canonical blueprint leaves it out when it has this value.
  Settings if_absent;
  // Raise it when a change to the host code gives a blueprint another plan.
  int revision = 0;
};

// Settings that a routine expects to do well, without measuring.
struct Guess {
  Settings settings;
  // The share of the roofline that it expects. Guesses of all routines are ranked by this: the
  // first serves until the key is tuned, and the search starts from the first few.
  double efficiency = 0;
  // Whether the routine guesses this same program at every size. Unless it is far slower than the
  // best guess it then comes first, so that a growing length compiles nothing.
  bool for_any_size = false;
};

// Immutable and thread-safe. New routines derive from RoutineFor.
class Routine {
 public:
  virtual ~Routine() = default;

  const std::string& name() const { return name_; }
  const std::vector<Parameter>& parameters() const { return parameters_; }

  // Of its revision and its sources, less their comments and layout. A record of another hash
  // still serves, and is timed again.
  const std::string& hash() const { return hash_; }

  // Whether the problem is of this routine's operation. The methods below need that.
  virtual bool Handles(const Problem& problem) const = 0;

  // A few guesses, or none if the routine is not worth trying on this problem and device. It may
  // still be forced there. Guesses that Prepare refuses are passed over.
  virtual std::vector<Guess> Infer(const Problem& problem, const v1::DeviceInfo& device) const = 0;

  // Settings that, with Alignment::kIgnore, give one variant at every length. Of a problem's
  // routines, one offers them if its guesses may need a program at one length that none needs at
  // another. The spare runs while that program compiles.
  virtual std::optional<Settings> Spare(const Problem& /*problem*/,
                                        const v1::DeviceInfo& /*device*/) const {
    return std::nullopt;
  }

  // Other settings that have the same variant, but take another path through its code. They share
  // its verdict, so they are verified with it.
  virtual std::vector<Settings> OtherPaths(const Settings& /*settings*/) const { return {}; }

  // Every blueprint that Prepare accepts.
  std::vector<v1::Blueprint> Blueprints(const Problem& problem, const v1::DeviceInfo& device) const;

  // The canonical blueprint of these settings, which leaves out each `if_absent` value.
  v1::Blueprint BlueprintFor(Settings settings) const;
  // The blueprint's settings, with those values put back.
  Settings FullSettings(const v1::Blueprint& blueprint) const;
  // Fails with InvalidConfig unless each parameter has one of its values, or may be absent.
  absl::Status CheckSettings(const Settings& settings) const;

  // Fails with Unavailable or InvalidConfig (failure.h). `force_wide` asks for 64-bit addressing
  // where 32 bits would do, so that a small problem can reach a huge one's variant.
  absl::StatusOr<v1::LaunchPlan> Prepare(const Problem& problem, const v1::DeviceInfo& device,
                                         const v1::Blueprint& blueprint, bool force_wide = false,
                                         Alignment alignment = Alignment::kUse) const;

 protected:
  // `sources` are all the embedded .cl files that its plans may use.
  Routine(std::string name, const std::vector<std::string_view>& sources,
          std::vector<Parameter> parameters, RoutineHistory history = {});

 private:
  // Adds the launches, or fails as Prepare does. `settings` has a declared value for each
  // parameter, the device has the problem's dtypes, and the outputs are not empty.
  virtual absl::Status Plan(const Problem& problem, const Settings& settings,
                            PlanBuilder& plan) const = 0;

  std::string name_;
  std::string hash_;
  std::vector<Parameter> parameters_;
  Settings if_absent_;
};

// A routine for problems of class P.
template <typename P>
class RoutineFor : public Routine {
 public:
  bool Handles(const Problem& problem) const override {
    return dynamic_cast<const P*>(&problem) != nullptr;
  }

  std::vector<Guess> Infer(const Problem& problem, const v1::DeviceInfo& device) const final {
    if (problem.has_work()) return InferFor(static_cast<const P&>(problem), device);
    Guess any;  // Models divide by sizes, and all settings make the same empty plan.
    for (const Parameter& parameter : parameters()) {
      any.settings[parameter.name] = parameter.values.front();
    }
    return {any};
  }

  std::optional<Settings> Spare(const Problem& problem, const v1::DeviceInfo& device) const final {
    // A CPU's first guess is for any size already.
    if (!problem.has_work() || device.kind() == v1::DEVICE_KIND_CPU) return std::nullopt;
    return SpareFor(static_cast<const P&>(problem), device);
  }

 protected:
  using Routine::Routine;

 private:
  absl::Status Plan(const Problem& problem, const Settings& settings,
                    PlanBuilder& plan) const final {
    return PlanFor(static_cast<const P&>(problem), settings, plan);
  }

  virtual std::vector<Guess> InferFor(const P& problem, const v1::DeviceInfo& device) const = 0;
  virtual std::optional<Settings> SpareFor(const P& /*problem*/,
                                           const v1::DeviceInfo& /*device*/) const {
    return std::nullopt;
  }
  virtual absl::Status PlanFor(const P& problem, const Settings& settings,
                               PlanBuilder& plan) const = 0;
};

using RoutinePtr = std::shared_ptr<const Routine>;

}  // namespace rooftune

#endif  // ROOFTUNE_KERNELS_CORE_ROUTINE_H_
