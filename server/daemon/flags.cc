#include "server/daemon/flags.h"

#include <CLI/CLI.hpp>
#include <cstdlib>
#include <map>

#include "absl/strings/ascii.h"
#include "absl/strings/str_replace.h"

namespace rooftune {
namespace {

constexpr int kUsageStatus = 2;

std::string DefaultStateDir() {
  if (const char* const state = std::getenv("XDG_STATE_HOME"); state != nullptr && *state != 0) {
    return std::string(state) + "/rooftune";
  }
  const char* const home = std::getenv("HOME");
  return home == nullptr ? "/var/lib/rooftune" : std::string(home) + "/.local/state/rooftune";
}

template <typename Enum>
void AddChoice(CLI::App& app, const char* flag, Enum& value, const char* help,
               const std::map<std::string, Enum>& names) {
  const auto set = [&value, names](const std::string& name) { value = names.at(name); };
  CLI::Option* const option = app.add_option_function<std::string>(flag, set, help);
  option->transform(CLI::IsMember(names, CLI::ignore_case));
  for (const auto& [name, named] : names) {
    if (named == value) option->default_str(name);
  }
}

void AddServingFlags(CLI::App& app, DaemonOptions& options) {
  app.add_option("--listen", options.listen, "HOST:PORT, where port 0 picks one, or unix:PATH");
  app.add_option("--state-dir", options.state_dir, "For the database and compiled programs");
  CLI::Option* const device =
      app.add_option("--device", options.stations.selectors,
                     "gpu, cpu, an id such as gpu1, or part of a model's name. May be repeated. "
                     "Without it the daemon takes every device");
  device->delimiter(',')->default_str("");
  app.add_flag("--no-devices", options.no_devices, "Be only a hub")->excludes(device);
  app.add_option("--log-level", options.log_level)
      ->check(CLI::IsMember({"debug", "info", "warn", "error"}));
}

void AddTuningFlags(CLI::App& app, DaemonOptions& options) {
  AddChoice(app, "--policy", options.tuner.policy, "What a key that is not tuned does",
            {{"background", v1::POLICY_BACKGROUND},
             {"wait", v1::POLICY_WAIT},
             {"never", v1::POLICY_NEVER}});
  AddChoice(app, "--level", options.tuner.level, "How hard to search, unless a request says",
            {{"quick", v1::LEVEL_QUICK},
             {"balanced", v1::LEVEL_BALANCED},
             {"exhaustive", v1::LEVEL_EXHAUSTIVE}});
  app.add_option("--compile-jobs", options.stations.compile_jobs,
                 "Parallel compiles for each device; 0 suits the machine")
      ->check(CLI::Range(0, 64));
  app.add_option("--hang-seconds", options.stations.hang_seconds,
                 "After how long a candidate's small launch counts as hung")
      ->check(CLI::PositiveNumber);
}

void AddFleetFlags(CLI::App& app, DaemonOptions& options) {
  app.option_defaults()->group("Fleet");
  CLI::Option* const upstream =
      app.add_option("--upstream", options.upstream.address, "The hub to share results through")
          ->type_name("HOST:PORT");
  const auto add = [&](const char* flag, std::string& path, const char* help) {
    app.add_option(flag, path, help)->type_name("FILE")->needs(upstream);
  };
  client::Credentials& files = options.upstream.credentials;
  add("--upstream-token-file", files.token_file, "Holds a token with the role publish");
  add("--upstream-ca-file", files.ca_file, "Use TLS to the hub, and trust these CAs");
  add("--upstream-cert-file", files.cert_file, "This node's certificate, for mutual TLS");
  add("--upstream-key-file", files.key_file, "Its private key");
  app.add_option("--sync-seconds", options.upstream.sync_seconds, "Between visits to the hub")
      ->check(CLI::PositiveNumber);
  app.add_option("--lease-seconds", options.lease_seconds,
                 "On a hub: how long a dead node holds the key that it was tuning")
      ->check(CLI::Range(1.0, 86400.0));
  app.add_option("--store", options.store_url, "On a hub: postgresql://... in place of SQLite")
      ->type_name("URL")
      ->needs("--no-devices")
      ->excludes(upstream);
}

void AddAccessFlags(CLI::App& app, AccessOptions& access) {
  app.option_defaults()->group("Access");
  const auto add = [&](const char* flag, std::string& path, const char* help) {
    // An unset shell variable must not leave the daemon open.
    const auto named = [](const std::string& given) {
      return given.empty() ? "names no file" : "";
    };
    return app.add_option(flag, path, help)->type_name("FILE")->check(named);
  };
  CLI::Option* const cert = add("--tls-cert", access.cert_file, "The daemon's PEM certificates");
  CLI::Option* const key = add("--tls-key", access.key_file, "Their private key");
  cert->needs(key);
  key->needs(cert);
  add("--tls-client-ca", access.client_ca_file,
      "Admit only clients with a certificate of these CAs")
      ->needs(cert);
  add("--tokens", access.tokens_file, "Lines of ROLE TOKEN: read, execute, publish or admin");
  app.add_flag("--insecure", access.insecure, "Serve other machines without authentication");
}

void AddLimitFlags(CLI::App& app, DaemonOptions& options) {
  app.option_defaults()->group("Limits");
  const CLI::Validator size = CLI::AsSizeValue(/*kb_is_1000=*/false).description("SIZE");
  app.add_option("--memory-limit", options.stations.memory_limit_bytes,
                 "For tensors and tuning on each device, such as 8GiB; 0 is 7/8 of its memory")
      ->transform(size);
  app.add_option("--program-cache-limit", options.program_cache_bytes,
                 "For compiled programs on disk")
      ->transform(size);
  const auto add = [&](const char* flag, auto& limit, const char* help) {
    app.add_option(flag, limit, help)->check(CLI::PositiveNumber);
  };
  add("--max-workspaces", options.limits.workspaces, "Clients that hold tensors");
  add("--max-tensors", options.limits.tensors, "In one workspace, and shared by name");
  add("--max-steps", options.limits.steps, "In one batch");
  add("--max-operation-seconds", options.limits.operation_seconds, "An operation's roofline bound");
  add("--max-jobs", options.tuner.max_jobs, "Unfinished tuning jobs");
  add("--max-misses", options.tuner.max_misses, "Untuned keys that are tracked");
  add("--max-budget-seconds", options.tuner.max_budget_seconds, "For tuning one key");
}

}  // namespace

std::variant<DaemonOptions, int> ParseFlags(int argc, char** argv) {
  DaemonOptions options{.state_dir = DefaultStateDir()};
  CLI::App app("Tunes matmul and reduce kernels on this machine's OpenCL devices, and serves them.",
               "rooftuned");
  app.footer(
      "Each flag is also a variable: --state-dir is ROOFTUNE_STATE_DIR.\n\n"
      "Example:\n  rooftuned --device gpu --state-dir /var/lib/rooftune");
  app.option_defaults()->always_capture_default();
  app.set_config("--config", "", "A file of flag = value lines");
  app.allow_config_extras(false);
  AddServingFlags(app, options);
  AddTuningFlags(app, options);
  AddFleetFlags(app, options);
  AddAccessFlags(app, options.access);
  AddLimitFlags(app, options);
  for (CLI::Option* const option : app.get_options()) {
    if (option == app.get_help_ptr()) continue;
    const std::string name = absl::StrReplaceAll(option->get_single_name(), {{"-", "_"}});
    option->envname("ROOFTUNE_" + absl::AsciiStrToUpper(name));
  }
  app.option_defaults()->group("Options");
  app.set_version_flag("--version", "rooftuned " ROOFTUNE_VERSION);
  try {
    app.parse(argc, argv);
  } catch (const CLI::ParseError& error) {
    return app.exit(error) == 0 ? 0 : kUsageStatus;
  }
  return options;
}

}  // namespace rooftune
