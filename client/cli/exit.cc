#include "client/cli/exit.h"

#include <string>

#include "absl/strings/str_cat.h"
#include "absl/strings/str_format.h"
#include "client/cli/format.h"

namespace rooftune::cli {
namespace {

struct Outcome {
  ExitCode code;
  const char* advice = "";
};

Outcome Classify(absl::StatusCode code) {
  switch (code) {
    case absl::StatusCode::kInvalidArgument:
    case absl::StatusCode::kOutOfRange:
    case absl::StatusCode::kFailedPrecondition:
      return {kBadInput};
    case absl::StatusCode::kUnavailable:
      return {kUnreachable,
              "\nStart rooftuned, or name its address with --server HOST:PORT."
              "\nA daemon with TLS needs --ca-file, and perhaps --cert-file and --key-file."};
    case absl::StatusCode::kNotFound:
      return {kNotFound};
    case absl::StatusCode::kResourceExhausted:
      return {kExhausted,
              "\nrooftuned --help lists the limits, and rooftune devices shows the memory in use."};
    case absl::StatusCode::kUnimplemented:
      return {kUnsupported, "\nTry another dtype, or another --device."};
    case absl::StatusCode::kCancelled:
      return {kCancelled};
    case absl::StatusCode::kUnauthenticated:
      return {kRefused,
              "\nPut one of the daemon's tokens in a file, and name it with --token-file."};
    case absl::StatusCode::kPermissionDenied:
      return {kRefused, "\nAsk the daemon's operator for a token of that role."};
    default:
      return {kFailure, "\nThe daemon's log may say more."};
  }
}

}  // namespace

ExitCode Report(const absl::Status& status, bool json) {
  if (status.ok()) return kSuccess;
  const Outcome outcome = Classify(status.code());
  const std::string message = absl::StrCat(status.message(), outcome.advice);
  if (json) {
    absl::FPrintF(stderr, "{\"error\":{\"code\":\"%s\",\"message\":%s}}\n",
                  absl::StatusCodeToString(status.code()), JsonString(message));
  } else {
    absl::FPrintF(stderr, "rooftune: %s\n", message);
  }
  return outcome.code;
}

}  // namespace rooftune::cli
