// All that bears on the choice of a kernel for one key on one kind of device.
#ifndef ROOFTUNE_SERVER_TUNER_EVIDENCE_H_
#define ROOFTUNE_SERVER_TUNER_EVIDENCE_H_

#include <cstdint>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "absl/status/statusor.h"
#include "kernels/catalog/catalog.h"
#include "server/tuner/consensus.h"
#include "storage/result_store.h"

namespace rooftune {

struct Evidence {
  // Leaves `nearby` empty.
  static absl::StatusOr<Evidence> Read(ResultStore& store, const Catalog& catalog,
                                       const v1::DeviceIdentity& device, const std::string& key);

  // Each is null if there is none. `exact_problem` is empty for the record of the whole key.
  const v1::Record* Tuned(const std::string& exact_problem) const;
  const v1::Record* Shared(const std::string& exact_problem) const;
  const v1::Record* TunedOrShared(const std::string& exact_problem) const;

  bool Bans(const v1::Blueprint& blueprint) const;

  // Of this device and driver, and today's routines: this daemon's own, and the fleet's consensus.
  std::map<std::string, v1::Record> tuned;
  std::map<std::string, v1::Record> shared;

  std::vector<v1::Record> outdated;  // Of this model, with another driver or source.
  std::vector<v1::Record> nearby;    // Of the nearest keys, unless this one is tuned.
  std::vector<v1::Record> foreign;   // Of other models.
  Rules rules;
  int64_t epoch = 0;               // For a new record.
  std::vector<v1::Entry> entries;  // Of this device, deleted ones too.
};
using EvidencePtr = std::shared_ptr<const Evidence>;

// Whether a trial was made with the source that its routine has now.
bool IsCurrent(const Catalog& catalog, const v1::Trial& trial);

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_TUNER_EVIDENCE_H_
