// How much of a client's file the daemon takes.
#ifndef ROOFTUNE_SERVER_RPC_FILE_LIMITS_H_
#define ROOFTUNE_SERVER_RPC_FILE_LIMITS_H_

#include <cstdint>

namespace rooftune {

struct FileLimits {
  int64_t workload_bytes = 2 << 20;
  int64_t line_bytes = 16 << 10;   // Of a workload, with its comment.
  int64_t import_bytes = 1 << 30;  // An import is held in memory until its stream ends.
};

}  // namespace rooftune

#endif  // ROOFTUNE_SERVER_RPC_FILE_LIMITS_H_
