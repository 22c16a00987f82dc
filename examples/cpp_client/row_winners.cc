// Multiplies a matrix by its transpose, and prints where each row of the product is greatest.

#include <iostream>
#include <vector>

#include "client/cpp/client.h"

namespace {

namespace rt = rooftune::client;

absl::Status PrintRowWinners() {
  RT_ASSIGN_OR_RETURN(const rt::Client client, rt::Client::Connect());
  const std::vector<float> elements = {1, 0, 0, 3, 2, 1};
  RT_ASSIGN_OR_RETURN(const rt::Tensor x, client.Upload<float>(elements, {3, 2}));

  const rt::Expr product = Matmul(x, SwapDims(x, 0, 1));
  RT_ASSIGN_OR_RETURN(const rt::Tensor winners,
                      client.Run(Reduce(rooftune::v1::FOLD_ARGMAX, product, {.axes = {1}})));

  RT_ASSIGN_OR_RETURN(const std::vector<int64_t> columns, winners.Download<int64_t>());
  for (const int64_t column : columns) {
    std::cout << column << '\n';
  }
  return absl::OkStatus();
}

}  // namespace

int main() {
  const absl::Status status = PrintRowWinners();
  if (!status.ok()) std::cerr << status << '\n';
  return status.ok() ? 0 : 1;
}
