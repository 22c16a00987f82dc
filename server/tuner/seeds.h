// Where a search starts.
#ifndef ROOFTUNE_SERVER_TUNER_SEEDS_H_
#define ROOFTUNE_SERVER_TUNER_SEEDS_H_

#include <vector>

#include "kernels/catalog/catalog.h"
#include "server/tuner/evidence.h"

namespace rooftune {

// Blueprints in tiers. A later tier expects far less, and is only for when all before it fail, as
// when a driver refuses the matrix units.
//
// The first starts with the key's own earlier winners. Each then has the best guess of each of its
// routines, those routines' winners on nearby keys and other devices, and their other guesses.
std::vector<std::vector<v1::Blueprint>> SeedTiers(const Catalog& catalog,
                                                  const v1::DeviceInfo& device,
                                                  const Problem& problem, const Evidence& evidence);

// Every blueprint of the routines that `seeds` name, in a fixed random order, so that a search that
// runs out of time has seen a fair sample.
std::vector<v1::Blueprint> WholeSpace(const Catalog& catalog, const v1::DeviceInfo& device,
                                      const Problem& problem,
                                      const std::vector<v1::Blueprint>& seeds);

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_TUNER_SEEDS_H_
