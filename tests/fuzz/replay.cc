// Runs a fuzz target on each seed file, and on seeded mutations of it.
#include <fstream>
#include <iterator>
#include <random>
#include <span>
#include <string>

#include "tests/fuzz/invariants.h"

int main(int argc, char** argv) {
  constexpr int kMutations = 1000;
  std::mt19937 chance(1);
  for (const char* const path : std::span(argv + 1, argc - 1)) {
    std::ifstream file(path, std::ios::binary);
    const std::string seed(std::istreambuf_iterator<char>(file), {});
    rooftune::Require(!seed.empty(), path);
    std::string input = seed;
    for (int i = 0; i <= kMutations; i++) {
      LLVMFuzzerTestOneInput(reinterpret_cast<const uint8_t*>(input.data()), input.size());
      if (i % 3 == 0 || input.empty()) input = seed;
      const size_t at = chance() % input.size();
      const size_t removed = chance() % 3;
      const size_t from = chance() % seed.size();
      input.replace(at, removed,
                    i % 2 == 0 ? seed.substr(from, removed + i % 4)
                               : std::string(1, static_cast<char>(chance())));
    }
  }
  return argc > 1 ? 0 : 1;
}
