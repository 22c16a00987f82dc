#include "server/daemon/pocl.h"

#include <sys/sysinfo.h>

#include <cstdlib>
#include <system_error>

#include "server/device/usable_cores.h"

namespace rooftune {

void ConfigurePocl() {
  // PoCL would compile each kernel once for the cache and again at its first launch, which would
  // hold the device while clients wait.
  setenv("POCL_WORK_GROUP_SPECIALIZATION", "0", /*replace=*/0);

  // Threads that wake for a short kernel often share one core, which halves its speed at random.
  // PoCL can pin thread i to core i, but it ignores the cores that the process was given.
  if (UsableCores() < get_nprocs_conf()) {
    unsetenv("POCL_AFFINITY");
  } else if (std::getenv("POCL_MAX_PTHREAD_COUNT") == nullptr &&
             std::getenv("POCL_CPU_MAX_CU_COUNT") == nullptr) {
    setenv("POCL_AFFINITY", "1", /*replace=*/0);
  }
}

void SetDefaultDriverCaches(const std::filesystem::path& folder) {
  // PoCL, Mesa, Intel's GPU driver and ROCm follow XDG_CACHE_HOME, where empty means unset.
  const char* const given = std::getenv("XDG_CACHE_HOME");
  const std::filesystem::path caches =
      given != nullptr && *given != 0 ? given : std::filesystem::absolute(folder);
  std::error_code ignored;  // Opening the state folder reports it.
  create_directories(caches, ignored);
  setenv("XDG_CACHE_HOME", caches.c_str(), /*replace=*/1);
  setenv("CUDA_CACHE_PATH", (caches / "nvidia").c_str(), /*replace=*/0);
}

}  // namespace rooftune
