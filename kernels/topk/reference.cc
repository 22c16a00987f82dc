#include "kernels/topk/reference.h"

#include <algorithm>
#include <cmath>
#include <queue>
#include <tuple>
#include <utility>
#include <vector>

#include "kernels/reduce/samples.h"
#include "proto/status_macros.h"

namespace rooftune {
namespace {

Palette PaletteFor(const TopKProblem& problem, Pattern pattern) {
  const HostValue sign = problem.smallest() ? -1 : 1;
  if (problem.dtype() == kBool) {
    return {[](uint64_t bits) -> HostValue { return bits % 2; }, sign + 1};
  }
  if (pattern == Pattern::kExact) {
    // Ordinary values lose to zero, so that zeros used as padding would show.
    return {[=](uint64_t bits) { return -sign * (1 + bits % 30000); }, 0};
  }
  if (IsFloat(problem.dtype())) return {RandomReal, sign};
  return {[](uint64_t bits) -> HostValue { return bits; }, 0};
}

// For each value, how many of the values are better.
std::vector<int64_t> Standings(const std::vector<HostValue>& values, bool smallest) {
  const auto better = [=](HostValue a, HostValue b) {
    if (!smallest) std::swap(a, b);
    return a < b || (std::isnan(b) && !std::isnan(a));
  };
  std::vector<HostValue> sorted = values;
  std::ranges::sort(sorted, better);
  std::vector<int64_t> standings;
  standings.reserve(values.size());
  for (const HostValue value : values) {
    standings.push_back(std::ranges::lower_bound(sorted, value, better) - sorted.begin());
  }
  return standings;
}

struct Element {
  // The lesser is the better.
  bool operator<(const Element& other) const {
    return std::tie(standing, index) < std::tie(other.standing, other.index);
  }

  int64_t standing = 0;
  int64_t index = 0;
  uint32_t code = 0;
};

std::vector<Element> BestOf(const TopKProblem& problem, const FoldSamples& samples, int64_t sample,
                            const std::vector<int64_t>& standings) {
  const int64_t k = problem.k();
  const int64_t length = k == 0 ? 0 : problem.shape().length();
  std::priority_queue<Element> kept;
  for (int64_t index = 0; index < length; ++index) {
    const uint32_t code = samples.CodeAt(sample, samples.repeats() > 1 ? 0 : index);
    if (index >= k) {
      if (standings[code] >= kept.top().standing) continue;
      kept.pop();
    }
    kept.push({standings[code], index, code});
  }
  std::vector<Element> best(k);
  for (; !kept.empty(); kept.pop()) {
    best[kept.size() - 1] = kept.top();
  }
  return best;
}

}  // namespace

TestCase MakeTopKTestCase(const TopKProblem& problem, Pattern pattern, uint64_t seed) {
  const FoldSamples samples(problem.inputs()[0], problem.axes(), PaletteFor(problem, pattern),
                            seed);
  const std::vector<int64_t> standings = Standings(samples.values(), problem.smallest());
  std::vector<std::vector<Element>> best(samples.count());
  for (int64_t sample = 0; sample < samples.count(); ++sample) {
    best[sample] = BestOf(problem, samples, sample, standings);
  }

  TestCase test;
  test.inputs.push_back(samples.MakeInput());
  test.check = [samples, best = std::move(best), results = problem.outputs()[0],
                axis = problem.axis()](std::span<const HostBuffer> outputs) {
    return samples.CheckEachFold(results, [&](int64_t place, int64_t sample) {
      for (const Element& element : best[sample]) {
        const HostValue value = samples.values()[element.code];
        const auto index = static_cast<HostValue>(element.index);
        RT_RETURN_IF_ERROR(ExpectBetween("index", kI64, outputs[1], place, index, index));
        RT_RETURN_IF_ERROR(ExpectBetween("value", results.dtype, outputs[0], place, value, value));
        place += results.strides[axis];
      }
      return absl::OkStatus();
    });
  };
  return test;
}

}  // namespace rooftune
