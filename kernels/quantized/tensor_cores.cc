#include "kernels/matmul/tensor_cores.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "kernels/core/failure.h"
#include "kernels/matmul/operands.h"
#include "kernels/matmul/split_k.h"
#include "kernels/quantized/routines.h"
#include "kernels/quantized/tasks.h"
#include "kernels/quantized/tensor_cores.cl.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

// The sizes that tensor_cores.cl derives from its settings.
struct UnpackingGroup {
  static constexpr int kTeamDepth = 64;
  static constexpr int kAlignment = 1024;

  UnpackingGroup(const MatmulProblem& problem, const Settings& settings)
      : weights(WeightsOf(problem)),
        rows(settings.at("rows")),
        warps(settings.at("warps_n")),
        teams(settings.at("warps_k")),
        stages(settings.at("stages")) {}

  int runs() const { return kTeamDepth / std::gcd(weights.group_size, kTeamDepth); }
  QuantizedTasks::Size task() const {
    return {rows, warps * WeightFormat::kTileRows, teams * kTeamDepth};
  }

  int stage_bytes() const {
    const int warp_bytes = WeightFormat::kTileRows * (kTeamDepth * weights.bits / 8 +
                                                      runs() * 2 * SizeOf(weights.scale_dtype));
    return static_cast<int>(
        RoundUp(int64_t{teams} * (rows * kTeamDepth * 2 + warps * warp_bytes), kAlignment));
  }

  GroupNeeds needs() const {
    const int size = 32 * warps * teams;
    const int sums_bytes = size * rows * SizeOf(kF32);
    return {.size = size,
            .registers = rows + rows / (4 * warps) + 56,
            .local_bytes = std::max(stages * stage_bytes(), sums_bytes) + kAlignment};
  }

  // The slowest of issuing the instructions, the tensor cores, and the loads from L2.
  double StepCycles(const MachineModel& machine, bool wgmma, int64_t all_rows) const {
    constexpr double kLoadBytesPerCycle = 40;
    constexpr double kMmaShareOfPeak = 0.6;
    const auto [m, n, k] = task();
    const auto loaded = static_cast<double>(std::min<int64_t>(m, all_rows));
    const double issue = warps * teams * (170.0 + (wgmma ? 40 : 2 * m) + 2 * loaded / warps) / 4;
    const double load = (stage_bytes() - (m - loaded) * k * 2) / kLoadBytesPerCycle;
    const double multiply =
        1.0 * m * n * k / machine.tensor_products_per_cycle / (wgmma ? 1 : kMmaShareOfPeak);
    return std::max({issue, multiply, load}) + issue / 4;
  }

  WeightFormat weights;
  int rows;
  int warps;  // Of a team.
  int teams;
  int stages;
};

std::vector<Parameter> UnpackingParameters(bool wgmma) {
  using Values = std::vector<int>;
  return {{"rows", wgmma ? Values{16, 32, 64, 96, 128, 160, 192} : Values{8, 16, 32, 64}},
          {"warps_n", wgmma ? Values{4, 8} : Values{1, 2, 3, 4, 6, 7, 8}},
          {"warps_k", wgmma ? Values{1, 2, 4} : Values{1, 2, 4, 8}},
          {"stages", {3, 4, 6, 8}},
          {"split_k", {0, 1, 2, 4}}};
}

class TensorCoreQuantizedMatmul final : public QuantizedRoutine {
 public:
  explicit TensorCoreQuantizedMatmul(bool wgmma)
      : QuantizedRoutine(wgmma ? "quantized_wgmma" : "quantized_mma",
                         {kQuantizedTensorCoresCl, PackSource(), SplitKSource()},
                         UnpackingParameters(wgmma)),
        wgmma_(wgmma) {}

 private:
  absl::Status CheckSupport(const MatmulProblem& problem, const v1::DeviceInfo& device) const {
    if (wgmma_ && device.compute_capability() != 90) return Unavailable("wgmma needs a Hopper GPU");
    if (device.compute_capability() < 80) return Unavailable("mma needs an Ampere GPU or later");
    if (!IsHalf(problem.dtype()))
      return Unavailable("the tensor cores need f16 or bf16 activations");
    return absl::OkStatus();
  }

  std::vector<Guess> InferFor(const MatmulProblem& problem,
                              const v1::DeviceInfo& device) const override {
    if (!CheckSupport(problem, device).ok()) return {};
    std::vector<Guess> guesses;
    for (const int rows : RowCountsFor(ActivationRows(problem))) {
      for (const int warps : parameters()[1].values) {
        for (const int teams : parameters()[2].values) {
          for (const int split_k : {0, 2}) {
            AddGuess(problem, device,
                     {{"rows", rows}, {"warps_n", warps}, {"warps_k", teams}, {"split_k", split_k}},
                     guesses);
          }
        }
      }
    }
    return BestGuesses(std::move(guesses));
  }

  // The power of two that covers the rows, and the most, which unpacks each weight least often.
  std::vector<int> RowCountsFor(int64_t rows) const {
    const std::vector<int>& counts = parameters()[0].values;
    const int power =
        std::max(static_cast<int>(Anchor(rows, std::min(counts.back(), 128))), counts.front());
    if (rows <= power || power == counts.back()) return {power};
    return {power, counts.back()};
  }

  // With the deepest ring, up to a useful depth, that fits.
  void AddGuess(const MatmulProblem& problem, const v1::DeviceInfo& device, Settings settings,
                std::vector<Guess>& guesses) const {
    constexpr double kLoadLatencyCycles = 1200;
    const MachineModel machine = MachineModel::Measured(problem, device);
    for (const int stages : {wgmma_ ? 6 : 4, 3}) {
      settings["stages"] = stages;
      const UnpackingGroup group(problem, settings);
      if (!group.needs().CheckFits(device).ok()) continue;
      const QuantizedTasks tasks(problem, device, group.task(), settings.at("split_k"));
      if (settings.at("split_k") > 0 && tasks.splits() == 1) return;
      const double latency = kLoadLatencyCycles / (stages - (wgmma_ ? 2 : 1));
      guesses.push_back(
          {settings,
           tasks.Efficiency(machine, group.needs(),
                            group.StepCycles(machine, wgmma_, ActivationRows(problem)), latency)});
      return;
    }
  }

  absl::Status PlanProduct(const MatmulProblem& problem, const Settings& settings,
                           PlanBuilder& plan) const override {
    RT_RETURN_IF_ERROR(CheckSupport(problem, plan.device()));
    RT_ASSIGN_OR_RETURN(const TensorCoreFormat format, TensorCoreFormatOf(problem));
    const UnpackingGroup group(problem, settings);
    RT_RETURN_IF_ERROR(group.needs().CheckFits(plan.device()));
    const Defines defines =
        MatmulDefines(problem, {{"wgmma", wgmma_},
                                {"format", static_cast<int>(format)},
                                {"scales_match", group.weights.scale_dtype == problem.dtype()},
                                {"task_rows", group.rows},
                                {"team_warps", group.warps},
                                {"teams", group.teams},
                                {"runs", group.runs()},
                                {"stages", group.stages},
                                {"stage_bytes", group.stage_bytes()},
                                {"local_bytes", static_cast<int>(group.needs().local_bytes)},
                                {"a_outer_major", 0},
                                {"b_outer_major", 0}});
    QuantizedTasks(problem, plan.device(), group.task(), settings.at("split_k"))
        .Launch(
            {kQuantizedTensorCoresCl, "quantized_tensor_cores", defines, wgmma_ ? "sm_90a" : ""},
            group.needs(), PackIfNeeded(problem, 0, PackedForm::kDepthMajor, plan), plan);
    return absl::OkStatus();
  }

  bool wgmma_;
};

}  // namespace

RoutinePtr MakeTensorCoreQuantizedMatmul(bool wgmma) {
  return std::make_shared<TensorCoreQuantizedMatmul>(wgmma);
}

}  // namespace rooftune
