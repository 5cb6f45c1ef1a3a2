#include "serve/status.h"

#include <algorithm>
#include <array>
#include <cstdio>
#include <new>

#include "support/interrupt.h"
#include "support/strings.h"

namespace kiln::serve {
namespace {

struct Row {
  Code code;
  std::string_view name;
  int http_status;
};

constexpr auto kRows = std::to_array<Row>({
    {Code::Ok, "OK", 200},
    {Code::Cancelled, "CANCELLED", 499},
    {Code::Unknown, "UNKNOWN", 500},
    {Code::InvalidArgument, "INVALID_ARGUMENT", 400},
    {Code::DeadlineExceeded, "DEADLINE_EXCEEDED", 504},
    {Code::NotFound, "NOT_FOUND", 404},
    {Code::PermissionDenied, "PERMISSION_DENIED", 403},
    {Code::ResourceExhausted, "RESOURCE_EXHAUSTED", 429},
    {Code::FailedPrecondition, "FAILED_PRECONDITION", 400},
    {Code::Unimplemented, "UNIMPLEMENTED", 501},
    {Code::Internal, "INTERNAL", 500},
    {Code::Unavailable, "UNAVAILABLE", 503},
});

/// Escapes control characters and, unless the whole is UTF-8, all that is not ASCII.
std::string printable(std::string_view text, bool keeps_lines) {
  const bool is_text = is_utf8(text);
  std::string result;
  for (const unsigned char byte : text) {
    const bool is_plain = byte < 0x7f ? byte >= ' ' : byte > 0x7f && is_text;
    if (is_plain || (keeps_lines && byte == '\n')) {
      result += static_cast<char>(byte);
    } else {
      result += byte == '\n' ? "\\n" : fmt::format("\\x{:02x}", byte);
    }
  }
  return result;
}

Reply failure(Code code, std::string_view message) {
  // gRPC sends it in a header, where a byte may take five, and clients take 8 KiB of those.
  constexpr size_t kLongest = 1024;
  message = message.substr(0, message.find("\nhint: "));
  return {code, printable(message.substr(0, kLongest), /*keeps_lines=*/true) +
                    (message.size() > kLongest ? "..." : "")};
}

}  // namespace

std::string_view name_of(Code code) {
  return std::ranges::find(kRows, code, &Row::code)->name;
}

int http_status_of(Code code) {
  return std::ranges::find(kRows, code, &Row::code)->http_status;
}

Reply describe_failure() {
  try {
    throw;
  } catch (const Refusal& refusal) {
    return failure(refusal.code, refusal.what());
  } catch (const InternalError& error) {
    return failure(Code::Internal, error.what());
  } catch (const Error& error) {
    return failure(Code::InvalidArgument, error.what());
  } catch (const Interrupted&) {
    return {Code::Cancelled, "the work was stopped"};
  } catch (const std::bad_alloc&) {
    return {Code::ResourceExhausted, "the server is out of memory"};
  } catch (const std::exception& error) {
    return failure(Code::Internal, error.what());
  }
}

void write_log(std::string_view line) {
  std::fputs((printable(line, /*keeps_lines=*/false) + '\n').c_str(), stderr);
}

}  // namespace kiln::serve
