#pragma once

#include <fmt/core.h>

#include <chrono>
#include <cstdint>
#include <string>
#include <string_view>

#include "kiln/error.h"

namespace kiln::serve {

using Clock = std::chrono::steady_clock;

/// gRPC's, which TensorFlow shares.
enum class Code : uint8_t {
  Ok = 0,
  Cancelled = 1,
  Unknown = 2,
  InvalidArgument = 3,
  DeadlineExceeded = 4,
  NotFound = 5,
  PermissionDenied = 7,
  ResourceExhausted = 8,
  FailedPrecondition = 9,
  Unimplemented = 12,
  Internal = 13,
  Unavailable = 14,
};

/// As in "NOT_FOUND".
std::string_view name_of(Code code);
int http_status_of(Code code);

struct Reply {
  Code code = Code::Ok;
  /// The answer, or else what went wrong.
  std::string content;
};

/// An Error with a code of its own. A plain one stands for an invalid argument.
class Refusal : public Error {
 public:
  Refusal(Code code, const std::string& message) : Error(message), code(code) {}
  Code code;
};

template <typename... Args>
[[noreturn]] void refuse(Code code, fmt::format_string<Args...> format, Args&&... args) {
  throw Refusal(code, fmt::format(format, std::forward<Args>(args)...));
}

/// What to tell a client of the exception that is being handled. The text is short, is UTF-8, and
/// lacks the hints that are meant for the command line.
Reply describe_failure();

/// Writes a line to the standard error. Control characters are escaped, so that no text can pass
/// for a line of its own.
void write_log(std::string_view line);

template <typename... Args>
void log(fmt::format_string<Args...> format, Args&&... args) {
  write_log(fmt::format(format, std::forward<Args>(args)...));
}

}  // namespace kiln::serve
