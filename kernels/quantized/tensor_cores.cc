#include "kernels/matmul/tensor_cores.h"

#include <algorithm>
#include <memory>
#include <numeric>
#include <utility>
#include <vector>

#include "kernels/core/failure.h"
#include "kernels/matmul/operands.h"
#include "kernels/matmul/split_k.h"
#include "kernels/matmul/tma.h"
#include "kernels/quantized/mma.cl.h"
#include "kernels/quantized/routines.h"
#include "kernels/quantized/tasks.h"
#include "kernels/quantized/wgmma.cl.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

// The sizes that unpacking.cl derives from its settings.
struct UnpackingGroup {
  static constexpr int kTeamDepth = 64;
  static constexpr int kAlignment = 1024;
  static constexpr int kBarrierBytes = 16;  // For each stage.

  UnpackingGroup(const MatmulProblem& problem, const Settings& settings, bool wgmma)
      : weights(WeightsOf(problem)),
        wgmma(wgmma),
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

  int size() const { return 32 * warps * teams; }

  // The sums take the place of the stages at the end.
  int buffer_bytes() const {
    return std::max(stages * stage_bytes(), size() * rows * SizeOf(kF32));
  }

  GroupNeeds needs() const {
    return {.size = size(),
            .registers = rows + (wgmma ? 0 : rows / (4 * warps)) + 56,
            .local_bytes = buffer_bytes() +
                           (wgmma ? kTensorMapBytes + stages * kBarrierBytes + kAlignment : 0)};
  }

  // The slowest of issuing the instructions, the tensor cores, and the loads from L2.
  double StepCycles(const MachineModel& machine, int64_t all_rows) const {
    constexpr double kLoadBytesPerCycle = 40;
    constexpr double kMmaShareOfPeak = 0.6;
    const auto [m, n, k] = task();
    const auto loaded = static_cast<double>(std::min<int64_t>(m, all_rows));
    const double issue = warps * teams * (170.0 + (wgmma ? 40 : 2 * m + 2 * loaded / warps)) / 4;
    const double load = (stage_bytes() - (m - loaded) * k * 2) / kLoadBytesPerCycle;
    const double multiply =
        1.0 * m * n * k / machine.tensor_products_per_cycle / (wgmma ? 1 : kMmaShareOfPeak);
    return std::max({issue, multiply, load}) + issue / 4;
  }

  WeightFormat weights;
  bool wgmma;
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

// A task's rows may span several matrices of a batch, so TMA takes the activations as one matrix.
absl::Status LaunchWgmma(const MatmulProblem& problem, const UnpackingGroup& group,
                         const QuantizedTasks& tasks, const Defines& defines, PlanBuilder& plan) {
  const PlacedOperand activations = PackIfNeeded(problem, 0, PackedForm::kOneMatrix, plan);
  PlacedOperand all_rows = activations;
  all_rows.operand.outer = ActivationRows(problem);
  const TensorView view =
      TmaOperandOf(all_rows, /*batch_shape=*/{}, SizeOf(problem.dtype()), group.rows, /*panel=*/0)
          .view;
  RT_RETURN_IF_ERROR(view.CheckLimits());
  const Arg maps = plan.AddScratch(kU8, tasks.count() * kTensorMapBytes);
  tasks.Launch({kQuantizedWgmmaCl,
                "quantized_wgmma",
                defines,
                "sm_90a",
                {view.ToArg(), maps, Arg::ErrorWord()},
                {view.ToMap(/*slot=*/0, /*argument=*/0, SizeOf(problem.dtype()))}},
               group.needs(), activations, plan);
  return absl::OkStatus();
}

class TensorCoreQuantizedMatmul final : public QuantizedRoutine {
 public:
  explicit TensorCoreQuantizedMatmul(bool wgmma)
      : QuantizedRoutine(
            wgmma ? "quantized_wgmma" : "quantized_mma",
            {wgmma ? kQuantizedWgmmaCl : kQuantizedMmaCl, PackSource(), SplitKSource()},
            UnpackingParameters(wgmma)),
        wgmma_(wgmma) {}

 private:
  absl::Status CheckSupport(const MatmulProblem& problem, const v1::DeviceInfo& device) const {
    if (wgmma_) RT_RETURN_IF_ERROR(CheckTmaSupport(device));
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
      const UnpackingGroup group(problem, settings, wgmma_);
      if (!group.needs().CheckFits(device).ok()) continue;
      const QuantizedTasks tasks(problem, device, group.task(), settings.at("split_k"));
      if (settings.at("split_k") > 0 && tasks.splits() == 1) return;
      const double latency = kLoadLatencyCycles / (stages - (wgmma_ ? 2 : 1));
      guesses.push_back(
          {settings,
           tasks.Efficiency(machine, group.needs(),
                            group.StepCycles(machine, ActivationRows(problem)), latency)});
      return;
    }
  }

  absl::Status PlanProduct(const MatmulProblem& problem, const Settings& settings,
                           PlanBuilder& plan) const override {
    RT_RETURN_IF_ERROR(CheckSupport(problem, plan.device()));
    RT_ASSIGN_OR_RETURN(const TensorCoreFormat format, TensorCoreFormatOf(problem));
    const UnpackingGroup group(problem, settings, wgmma_);
    RT_RETURN_IF_ERROR(group.needs().CheckFits(plan.device()));
    const Defines defines =
        MatmulDefines(problem, {{"format", static_cast<int>(format)},
                                {"scales_match", group.weights.scale_dtype == problem.dtype()},
                                {"task_rows", group.rows},
                                {"team_warps", group.warps},
                                {"teams", group.teams},
                                {"runs", group.runs()},
                                {"stages", group.stages},
                                {"stage_bytes", group.stage_bytes()},
                                {"buffer_bytes", group.buffer_bytes()},
                                {"local_bytes", static_cast<int>(group.needs().local_bytes)},
                                {"a_outer_major", 0},
                                {"b_outer_major", 0}});
    const QuantizedTasks tasks(problem, plan.device(), group.task(), settings.at("split_k"));
    if (wgmma_) return LaunchWgmma(problem, group, tasks, defines, plan);
    tasks.Launch({kQuantizedMmaCl, "quantized_mma", defines}, group.needs(),
                 PackIfNeeded(problem, 0, PackedForm::kDepthMajor, plan), plan);
    return absl::OkStatus();
  }

  bool wgmma_;
};

}  // namespace

RoutinePtr MakeTensorCoreQuantizedMatmul(bool wgmma) {
  return std::make_shared<TensorCoreQuantizedMatmul>(wgmma);
}

}  // namespace rooftune
