// Checking every element of a large product must not take m * n * k steps on the host. So each row
// of A is a copy of one of a few random vectors, picked by a hash of its address, and likewise each
// column of B. Then
//
//   C[i, j] = dot(a_vectors[pick(row i)], b_vectors[pick(column j)])
//
// is a look-up in a small table. A kernel that takes a wrong row or column meets another vector
// nearly every time, and one that drops or repeats a term gets another sum, as no term is 0.
#include "kernels/matmul/reference.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <memory>
#include <type_traits>

#include "absl/strings/str_format.h"
#include "kernels/core/random.h"
#include "kernels/tensor/views.h"

namespace rooftune {
namespace {

// Calls `body` with a value of the unsigned type that is as wide as `dtype`.
template <typename Body>
auto WithBitsOf(DType dtype, Body body) {
  if (SizeOf(dtype) == 2) return body(uint16_t{});
  if (SizeOf(dtype) == 4) return body(uint32_t{});
  return body(uint64_t{});
}

// One operand, as vectors of length k.
class VectorPool {
 public:
  // `matrices` has its batch broadcast to the output's, and k as its last axis.
  VectorPool(Layout matrices, Pattern pattern, uint64_t seed)
      : starts_(std::move(matrices)),
        depth_(starts_.shape.back()),
        depth_stride_(starts_.strides.back()),
        count_(depth_ > 50'000 ? 7 : 29),
        seed_(seed),
        stored_(count_ * depth_ * SizeOf(starts_.dtype)),
        values_(count_ * depth_) {
    starts_.shape.pop_back();
    starts_.strides.pop_back();
    for (int64_t at = 0; at < count_ * depth_; at++) {
      const uint64_t bits = RandomBits(seed + 1, depth_stride_ == 0 ? at / depth_ : at);
      StoreValue(starts_.dtype, stored_.data(), at, Draw(pattern, bits));
      values_[at] = LoadValue(starts_.dtype, stored_.data(), at);
    }
  }

  int64_t count() const { return count_; }
  std::span<const HostValue> Vector(int64_t number) const {
    return std::span(values_).subspan(number * depth_, depth_);
  }

  // Which vector each row (or column) of the whole batch is.
  std::vector<uint8_t> Picks() const {
    std::vector<uint8_t> picks(starts_.elements());
    for (size_t row = 0; row < picks.size(); row++) {
      picks[row] = Pick(AddressOf(starts_, static_cast<int64_t>(row)));
    }
    return picks;
  }

  HostBuffer Fill(int64_t bytes) const {
    HostBuffer buffer(bytes, kPoison);
    if (bytes == 0) return buffer;
    Layout distinct = starts_;
    for (int axis = 0; axis < distinct.rank(); axis++) {
      if (distinct.strides[axis] == 0) distinct.shape[axis] = 1;
    }
    WithBitsOf(starts_.dtype, [&]<typename Bits>(Bits) { Scatter<Bits>(distinct, buffer); });
    return buffer;
  }

 private:
  HostValue Draw(Pattern pattern, uint64_t bits) const {
    constexpr int kSmallIntegers[] = {-3, -2, -1, 1, 2, 3};
    if (pattern == Pattern::kExact) return kSmallIntegers[bits % std::size(kSmallIntegers)];
    return IsFloat(starts_.dtype) ? RandomReal(bits) : static_cast<HostValue>(bits);
  }

  int64_t Pick(int64_t address) const {
    return static_cast<int64_t>(RandomBits(seed_, address) % count_);
  }

  // Writes a block of rows at a time, so that a column-major operand is filled at memory speed.
  template <typename Bits>
  void Scatter(const Layout& rows, HostBuffer& buffer) const {
    const int64_t block = depth_stride_ == 1 ? 1 : 256;
    auto* const to = reinterpret_cast<Bits*>(buffer.data());
    const auto* const from = reinterpret_cast<const Bits*>(stored_.data());
    std::vector<std::pair<Bits*, const Bits*>> copies;
    for (int64_t first = 0; first < rows.elements(); first += block) {
      copies.clear();
      for (int64_t row = first; row < std::min(first + block, rows.elements()); row++) {
        const int64_t address = AddressOf(rows, row);
        copies.emplace_back(to + address, from + Pick(address) * depth_);
      }
      if (depth_stride_ == 1) {
        std::copy_n(copies[0].second, depth_, copies[0].first);
        continue;
      }
      for (int64_t p = 0; p < depth_; p++) {
        for (const auto& [row, vector] : copies) {
          row[p * depth_stride_] = vector[p];
        }
      }
    }
  }

  Layout starts_;  // Of the vectors' first elements.
  int64_t depth_;
  int64_t depth_stride_;
  int64_t count_;
  uint64_t seed_;
  HostBuffer stored_;
  std::vector<HostValue> values_;
};

struct DotProduct {
  HostValue value = 0;
  HostValue tolerance = 0;
};

// How far a sum of k products may lie from the exact one, as a share of the sum of their sizes.
// The rounding errors of a running sum of random signs add up to this only if all go one way.
double RelativeTolerance(const MatmulProblem& problem) {
  const double accumulation = (2 * std::sqrt(static_cast<double>(problem.shape().k())) + 4) *
                              Epsilon(problem.accumulation_dtype());
  constexpr double kTwoTruncatedTf32Operands = 0x1p-9;
  return accumulation + (problem.precision() == v1::PRECISION_TF32 ? kTwoTruncatedTf32Operands : 0);
}

DotProduct Dot(const MatmulProblem& problem, Pattern pattern, std::span<const HostValue> a,
               std::span<const HostValue> b) {
  const DType output = problem.output_dtype();
  if (!IsFloat(output)) {
    uint64_t sum = 0;
    for (size_t p = 0; p < a.size(); p++) {
      sum += static_cast<uint64_t>(static_cast<int64_t>(a[p])) * static_cast<int64_t>(b[p]);
    }
    return {RoundTo(output, sum)};
  }
  HostValue sum = 0;
  HostValue size = 0;
  for (size_t p = 0; p < a.size(); p++) {
    sum += a[p] * b[p];
    size += std::abs(a[p] * b[p]);
  }
  if (pattern == Pattern::kExact) return {RoundTo(output, sum)};
  constexpr HostValue kHalfF16Subnormal = 0x1p-25;
  const HostValue accumulation = RelativeTolerance(problem) * size;
  const HostValue rounding = (std::abs(sum) + accumulation) * Epsilon(output) / 2;
  return {sum, accumulation + std::max(rounding, output == kF16 ? kHalfF16Subnormal : 0)};
}

// What each element of the output must be.
class ProductTable {
 public:
  ProductTable(const MatmulProblem& problem, Pattern pattern, const VectorPool& a,
               const VectorPool& b, int64_t m, int64_t n)
      : dtype_(problem.output_dtype()),
        m_(m),
        n_(n),
        width_(b.count()),
        row_picks_(a.Picks()),
        column_picks_(b.Picks()),
        stored_(a.count() * b.count() * SizeOf(dtype_)) {
    for (int64_t at = 0; at < a.count() * width_; at++) {
      products_.push_back(Dot(problem, pattern, a.Vector(at / width_), b.Vector(at % width_)));
      StoreValue(dtype_, stored_.data(), at, products_.back().value);
    }
  }

  absl::Status Check(const HostBuffer& output) const {
    return WithBitsOf(dtype_, [&]<typename Bits>(Bits) { return CheckBits<Bits>(output); });
  }

 private:
  template <typename Bits>
  absl::Status CheckBits(const HostBuffer& output) const {
    const auto* const actual_bits = reinterpret_cast<const Bits*>(output.data());
    const auto* const expected_bits = reinterpret_cast<const Bits*>(stored_.data());
    for (int64_t row = 0; row < std::ssize(row_picks_); row++) {
      const uint8_t* const columns = column_picks_.data() + row / m_ * n_;
      const int64_t table_row = row_picks_[row] * width_;
      for (int64_t column = 0; column < n_; column++) {
        const int64_t entry = table_row + columns[column];
        if (actual_bits[row * n_ + column] == expected_bits[entry]) continue;
        const HostValue actual = LoadValue(dtype_, output.data(), row * n_ + column);
        const auto& [expected, tolerance] = products_[entry];
        if (std::abs(actual - expected) <= tolerance) continue;
        return absl::InternalError(absl::StrFormat(
            "row %d, column %d of matrix %d is %.9g, and should be %.9g within %.2g", row % m_,
            column, row / m_, actual, expected, tolerance));
      }
    }
    return absl::OkStatus();
  }

  DType dtype_;
  int64_t m_;
  int64_t n_;
  int64_t width_;
  std::vector<uint8_t> row_picks_;
  std::vector<uint8_t> column_picks_;
  std::vector<DotProduct> products_;
  HostBuffer stored_;  // The products, rounded to the output's dtype.
};

}  // namespace

TestCase MakeMatmulTestCase(const MatmulProblem& problem, Pattern pattern, uint64_t seed) {
  auto [lhs, rhs] = PromoteVectors(problem.inputs()[0], problem.inputs()[1]);
  rhs = *SwapDims(rhs, -1, -2);
  const Dims batch = *BroadcastShapes(std::span(lhs.shape).first(lhs.rank() - 2),
                                      std::span(rhs.shape).first(rhs.rank() - 2));
  const auto pool_of = [&](const Layout& matrices, uint64_t stream) {
    Dims shape = batch;
    shape.insert(shape.end(), matrices.shape.end() - 2, matrices.shape.end());
    return VectorPool(*Expand(matrices, shape), pattern, RandomBits(seed, stream));
  };
  const VectorPool a = pool_of(lhs, 0);
  const VectorPool b = pool_of(rhs, 1);
  auto table = std::make_shared<const ProductTable>(
      problem, pattern, a, b, lhs.shape[lhs.rank() - 2], rhs.shape[rhs.rank() - 2]);
  TestCase test;
  test.inputs.push_back(a.Fill(lhs.buffer_bytes()));
  test.inputs.push_back(b.Fill(rhs.buffer_bytes()));
  test.check = [table](std::span<const HostBuffer> outputs) { return table->Check(outputs[0]); };
  return test;
}

}  // namespace rooftune
