#pragma once

#include <chrono>
#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "kiln/options.h"

namespace kiln::serve {

using Duration = std::chrono::microseconds;

/// In place of a port: one that the system chooses.
constexpr int kAnyPort = -1;

/// What keeps one client from using up the server.
struct ServerLimits {
  /// A request's body or message, and all its tensors once they are decoded.
  int64_t request_bytes = int64_t{64} << 20;
  /// The bodies of all requests that have not been answered, for each protocol.
  int64_t buffered_bytes = int64_t{1} << 30;
  int64_t connections = 1024;
  /// Requests that are waiting or running.
  int64_t queue = 1024;
  /// Between two requests of a connection.
  Duration idle_time = std::chrono::seconds(75);
  /// For a request to arrive, and for its answer to be taken.
  Duration transfer_time = std::chrono::seconds(30);
  /// From a request's arrival to its answer. Zero sets no limit.
  Duration rest_time = std::chrono::seconds(30);
  Duration grpc_time = std::chrono::seconds(30);
};

/// All that the command line says.
struct Settings {
  /// The model that is given by position.
  std::string model;
  std::string model_name;
  std::string model_base_path;
  std::string model_config_file;
  /// Further folders below which a client may configure models.
  std::vector<std::string> model_roots;
  /// Zero looks only once.
  Duration config_poll = {};
  Duration version_poll = std::chrono::seconds(1);
  int64_t load_retries = 5;
  Duration load_retry_interval = std::chrono::minutes(1);
  bool allows_early_labels = false;
  bool prefers_tflite = false;
  bool replays_warm_up = true;
  int64_t warm_up_repeats = 1;
  /// For each model. Its threads are those of one run.
  Options options;
  /// For all runs together.
  int threads = 1;

  std::string host = "127.0.0.1";
  /// Zero closes it.
  int grpc_port = 8500;
  std::optional<int> rest_port;
  std::string grpc_socket_path;
  std::string grpc_arguments;
  std::string ssl_config_file;
  bool allows_cors = false;
  bool checks_method_names = false;
  bool writes_tensor_content = false;

  bool batches = false;
  std::string batching_parameters_file;
  bool has_metrics = false;
  std::string monitoring_config_file;

  ServerLimits limits;
  /// After a signal: how long it still takes requests, and how long it then waits for answers.
  Duration drain_delay = {};
  Duration drain_time = std::chrono::seconds(20);

  /// Remarks on flags that have no effect.
  std::vector<std::string> notes;
};

}  // namespace kiln::serve
