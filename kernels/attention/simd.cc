#include <algorithm>
#include <cstdint>
#include <memory>
#include <utility>
#include <vector>

#include "kernels/attention/routines.h"
#include "kernels/attention/simd.cl.h"
#include "kernels/attention/tasks.h"
#include "kernels/core/failure.h"
#include "kernels/matmul/machine_model.h"
#include "kernels/tensor/arithmetic.h"

namespace rooftune {
namespace {

constexpr int kMostPanels = 16;
constexpr int kMostTileN = 192;

struct SimdTask {
  SimdTask(const Settings& settings, const v1::DeviceInfo& device)
      : lanes(static_cast<int>(Anchor(std::max(device.simd_bytes() / 4, 4), 16))),
        vectors(settings.at("vectors")),
        panels(settings.at("panels")),
        tile_n(settings.at("tile_n")),
        split_keys(settings.at("split_keys")) {}

  int panel_rows() const { return lanes * vectors; }

  // The products that stay in registers are `block` x `vectors`. AVX2 has 16 registers, and
  // AVX-512 has 32.
  int block() const {
    if (vectors == 1) return 8;
    return lanes == 16 ? 24 / vectors : 12 / vectors;
  }

  AttentionTasks Tasks(const AttentionGeometry& geometry, const v1::DeviceInfo& device) const {
    return AttentionTasks::For(geometry, device, panels * panel_rows(), tile_n, split_keys);
  }

  int lanes;
  int vectors;
  int panels;
  int tile_n;
  int split_keys;
};

// A core does two multiply-adds of vectors in a cycle, if it has enough independent ones.
double SimdTaskCycles(const AttentionGeometry& geometry, const SimdTask& task,
                      const AttentionTasks& tasks) {
  constexpr double kSoftmaxCycles = 8;  // For a vector of scores.
  const auto columns = static_cast<double>(geometry.head_size + geometry.value_size);
  const double panels = static_cast<double>(CeilDiv(geometry.rows(), task.panel_rows())) /
                        static_cast<double>(tasks.row_tiles);
  const double vector_cycles = columns * (task.vectors == 1 ? 0.7 : 0.55) + kSoftmaxCycles;
  // Each panel stops at its own last visible key.
  const double keys = geometry.MeanVisibleKeys() / static_cast<double>(tasks.splits);
  const double copies = tasks.mean_steps * task.tile_n + 4 * panels * task.panel_rows();
  return keys * panels * task.vectors * vector_cycles + copies * columns / 2;
}

class SimdAttention final : public RoutineFor<AttentionProblem> {
 public:
  SimdAttention()
      : RoutineFor("attention_simd", {kAttentionSimdCl, AttentionMergeSource()},
                   {{"vectors", {1, 2, 3, 4}},
                    {"panels", {1, 2, 4, 8, kMostPanels}},
                    {"tile_n", {24, 48, 96, kMostTileN}},
                    {"split_keys", {0, 1, 2}}}) {}

  // One panel for each task leaves the loops over panels untried.
  std::vector<Settings> OtherPaths(const Settings& settings) const override {
    if (settings.at("panels") > 1) return {};
    Settings several = settings;
    several["panels"] = 4;
    several["tile_n"] = 96;
    return {several};
  }

 private:
  std::vector<Guess> InferFor(const AttentionProblem& problem,
                              const v1::DeviceInfo& device) const override {
    if (!IsCpu(device)) return {};
    const int vectors = device.simd_bytes() >= 64 ? 4 : 2;
    const AttentionGeometry& geometry = problem.geometry();
    // As the lengths grow, several queries come to fill wide panels and every core, and one does
    // not.
    const bool decodes = geometry.queries == 1;
    const bool stays_narrow = decodes && geometry.rows() * 4 <= device.simd_bytes();
    const bool will_split = decodes && 2 * geometry.kv_heads() <= device.identity().compute_units();
    std::vector<Guess> guesses;
    for (const auto& [used_vectors, panels] :
         {std::pair(1, 1), {vectors, 1}, {vectors, 4}, {vectors, 32 / vectors}}) {
      for (const int split_keys : {0, 1}) {
        const Settings settings = {{"vectors", used_vectors},
                                   {"panels", panels},
                                   {"tile_n", panels == 1 ? 24 : 96},
                                   {"split_keys", split_keys}};
        const SimdTask task(settings, device);
        const AttentionTasks tasks = task.Tasks(geometry, device);
        const bool for_any_size =
            (used_vectors == 1) == stays_narrow && (split_keys > 0) == will_split;
        if (split_keys > 0 && tasks.splits == 1 && !for_any_size) continue;
        const double cycles = SimdTaskCycles(geometry, task, tasks);
        guesses.push_back(
            {settings, AttentionEfficiency(problem, device, tasks, cycles), for_any_size});
      }
    }
    return guesses;
  }

  absl::Status PlanFor(const AttentionProblem& problem, const Settings& settings,
                       PlanBuilder& plan) const override {
    constexpr int kMostRows = 512;  // Their queries and sums are on the thread's stack.
    if (plan.device().kind() == v1::DEVICE_KIND_GPU) {
      return Unavailable("attention_simd needs more private memory than a GPU has");
    }
    const SimdTask task(settings, plan.device());
    if (task.panels * task.panel_rows() > kMostRows) {
      return Unavailable("attention_simd takes at most 512 rows at a time");
    }
    const AttentionTasks tasks = task.Tasks(problem.geometry(), plan.device());
    const Defines defines = AttentionDefines(
        problem, {{"lanes", task.lanes},
                  {"vectors", task.vectors},
                  {"most_panels", std::min(kMostPanels, kMostRows / task.panel_rows())},
                  {"block", task.block()},
                  {"most_tile_n", kMostTileN},
                  {"split_keys", tasks.writes_partials}});
    tasks.Launch(problem, AttentionOperands(problem),
                 {.program = plan.AddProgram(kAttentionSimdCl, defines),
                  .name = "attention_simd",
                  .args = {task.panels, task.tile_n}},
                 plan);
    return absl::OkStatus();
  }
};

}  // namespace

RoutinePtr MakeSimdAttention() { return std::make_shared<SimdAttention>(); }

}  // namespace rooftune
