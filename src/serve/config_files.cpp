#include "serve/config_files.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/text_format.h>

#include "kiln_serving.pb.h"
#include "serve/status.h"
#include "support/error.h"
#include "support/limits.h"
#include "support/system/file.h"

namespace kiln::serve {
namespace {

struct FirstError : google::protobuf::io::ErrorCollector {
  void AddError(int line, int /*column*/, const std::string& message) override {
    if (cause.empty()) {
      line_number = line + 1;
      cause = message;
    }
  }
  int line_number = 0;
  std::string cause;
};

template <typename Message>
Message read(const std::string& path, TextKind kind = TextKind::Settings) {
  Message message;
  parse_text(read_file(path).view, path, message, kind);
  return message;
}

}  // namespace

void parse_text(std::string_view text, const std::string& path, google::protobuf::Message& message,
                TextKind kind) {
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  text.remove_prefix(text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.AllowUnknownField(kind == TextKind::Model);
  parser.SetRecursionLimit(static_cast<int>(current_limits().nesting));
  parser.RecordErrorsTo(&error);
  if (!parser.ParseFromString(std::string(text), &message)) {
    fail("cannot read {}, at line {}: {}", path, error.line_number,
         kind == TextKind::Secret ? "it is not in protobuf's text format" : error.cause);
  }
}

std::optional<Batching> read_batching(const Settings& settings) {
  const std::string& path = settings.batching_parameters_file;
  if (path.empty()) {
    return settings.batches ? std::optional(Batching()) : std::nullopt;
  }
  if (!settings.batches) {
    fail("--batching_parameters_file needs --enable_batching");
  }
  const auto file = read<proto::BatchingParameters>(path);
  Batching batching{.wait = Duration(file.batch_timeout_micros().value())};
  if (file.has_max_batch_size()) {
    batching.most_rows = file.max_batch_size().value();
  }
  if (file.enable_large_batch_splitting().value() && file.has_max_execution_batch_size()) {
    batching.most_rows = file.max_execution_batch_size().value();
  }
  if (batching.most_rows < 1 || batching.wait < Duration() ||
      batching.wait > std::chrono::hours(1)) {
    fail("{} must allow a batch of at least 1, and a timeout from 0 to an hour", path);
  }
  for (const auto& [name, is_given] :
       {std::pair{"max_enqueued_batches", file.has_max_enqueued_batches()},
        {"num_batch_threads", file.has_num_batch_threads()},
        {"allowed_batch_sizes", !file.allowed_batch_sizes().empty()},
        {"pad_variable_length_inputs", file.pad_variable_length_inputs()}}) {
    if (is_given) {
      log("note: {} in {} has no effect here", name, path);
    }
  }
  return batching;
}

std::optional<std::string> read_metrics_path(const Settings& settings) {
  proto::MonitoringConfig::Prometheus file;
  if (!settings.monitoring_config_file.empty()) {
    file = read<proto::MonitoringConfig>(settings.monitoring_config_file).prometheus_config();
  }
  if (!file.enable() && !settings.has_metrics) {
    return std::nullopt;
  }
  return file.path().empty() ? "/monitoring/prometheus/metrics" : file.path();
}

std::optional<Tls> read_tls(const Settings& settings) {
  const std::string& path = settings.ssl_config_file;
  if (path.empty()) {
    return std::nullopt;
  }
  const auto file = read<proto::SslConfig>(path, TextKind::Secret);
  const auto require_pem = [&](const char* name, const std::string& value) {
    if (value.find("-----BEGIN ") == std::string::npos) {
      fail("{} in {} must hold the text of a PEM file", name, path);
    }
  };
  require_pem("server_key", file.server_key());
  require_pem("server_cert", file.server_cert());
  if (file.client_verify()) {
    require_pem("custom_ca", file.custom_ca());
  }
  return Tls{file.server_key(), file.server_cert(), file.client_verify() ? file.custom_ca() : ""};
}

}  // namespace kiln::serve
