#pragma once

// TensorFlow Serving's files of settings, in protobuf's text format. All throw an Error that names
// the file.

#include <optional>
#include <string>
#include <string_view>

#include "serve/settings.h"

namespace google::protobuf {
class Message;
}

namespace kiln::serve {

enum class TextKind : uint8_t {
  Settings,
  /// An error does not quote it.
  Secret,
  /// It may have fields that the message lacks.
  Model,
};

void parse_text(std::string_view text, const std::string& path, google::protobuf::Message& message,
                TextKind kind = TextKind::Settings);

struct Batching {
  int64_t most_rows = 1000;
  /// How long a batch that is not full waits for more.
  Duration wait = {};
};

/// Nothing unless the settings turn it on.
std::optional<Batching> read_batching(const Settings& settings);

/// The path at which metrics are given, or nothing.
std::optional<std::string> read_metrics_path(const Settings& settings);

/// All in PEM.
struct Tls {
  std::string key;
  std::string certificate;
  /// If not empty, a client must show a certificate that one of these has signed.
  std::string client_authorities;
};

std::optional<Tls> read_tls(const Settings& settings);

}  // namespace kiln::serve
