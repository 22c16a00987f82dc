// rooftune export and import

#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "client/cli/commands.h"
#include "client/cli/files.h"
#include "client/cpp/connection.h"
#include "proto/entries.h"
#include "proto/status_macros.h"

namespace rooftune::cli {
namespace {

absl::Status PrintCount(const Globals& globals, const std::string& what, int64_t entries) {
  if (globals.json) {
    absl::PrintF("{\"entries\":%d}\n", entries);
  } else {
    absl::PrintF("Entries %s: %d\n", what, entries);
  }
  return absl::OkStatus();
}

}  // namespace

absl::Status Export(const Globals& globals, const std::string& path) {
  v1::ExportRequest request;
  request.set_device(globals.device);
  RT_ASSIGN_OR_RETURN(const auto exported, client::Connection(globals.server).Call(request));
  std::string text = ExportHeader();
  for (const v1::Entry& entry : exported.entries()) {
    text += ExportLine(entry);
  }
  if (path.empty()) {
    absl::PrintF("%s", text);
    return absl::OkStatus();
  }
  RT_RETURN_IF_ERROR(WriteFile(path, {text}));
  return PrintCount(globals, "written to " + path, exported.entries_size());
}

absl::Status Import(const Globals& globals, const std::string& path) {
  RT_ASSIGN_OR_RETURN(const std::string text, ReadFile(path, kMaxExportBytes));
  const absl::StatusOr<std::vector<v1::Entry>> entries = ParseExport(text);
  RT_RETURN_IF_ERROR(Annotate(entries.status(), path));
  RT_ASSIGN_OR_RETURN(const auto imported, client::Connection(globals.server).Import(*entries));
  return PrintCount(globals, "merged from " + path, imported.entries());
}

}  // namespace rooftune::cli
