#include "serve/serve.h"
#include "support/error.h"
#include "support/numbers.h"

namespace kiln::serve {
namespace {

using Take = std::function<void(const std::string&)>;

int64_t parse_integer(const std::string& word, int64_t least, int64_t most) {
  const std::optional<int64_t> value = try_parse<int64_t>(word);
  if (!value || *value < least || *value > most) {
    fail("expected a whole number from {} to {}, but got '{}'", least, most, word);
  }
  return *value;
}

Take text(std::string& value) {
  return [&value](const std::string& word) { value = word; };
}

Take truth(bool& value) {
  return [&value](const std::string& word) { value = word == "true"; };
}

Take integer(int64_t& value, int64_t least, int64_t most = INT32_MAX) {
  return [=, &value](const std::string& word) { value = parse_integer(word, least, most); };
}

Take port(auto& value) {
  return [&value](const std::string& word) {
    value = word == "any" ? kAnyPort : static_cast<int>(parse_integer(word, 0, UINT16_MAX));
  };
}

Take time(Duration& value, Duration unit = std::chrono::seconds(1), bool may_be_zero = true) {
  return [=, &value](const std::string& word) {
    constexpr Duration kLongest = std::chrono::days(365);
    const auto asked = try_parse<double>(word).value_or(-1) * unit;
    if (!(asked >= Duration(may_be_zero ? 0 : 1) && asked <= kLongest)) {
      fail("expected a time {} 0 and of at most a year, but got '{}'",
           may_be_zero ? "from" : "above", word);
    }
    value = std::chrono::ceil<Duration>(asked);
  };
}

std::vector<Flag> model_flags(Settings& s) {
  const auto add_root = [&s](const std::string& word) { s.model_roots.push_back(word); };
  return {
      {"--model_name", "NAME", "Default: MODEL's name, or default", text(s.model_name)},
      {"--model_base_path", "DIR", "Holds a numbered folder for each version",
       text(s.model_base_path)},
      {"--model_config_file", "FILE", "Several models, with version policies and labels",
       text(s.model_config_file)},
      {"--model_config_file_poll_wait_seconds", "S", "How often to read it. Default: once",
       time(s.config_poll)},
      {"--file_system_poll_wait_seconds", "S", "How often to look for versions. Default: 1",
       time(s.version_poll)},
      {"--model_root", "DIR", "Let clients configure models below this folder too", add_root},
      {"--max_num_load_retries", "N", "For a version whose files stay the same. Default: 5",
       integer(s.load_retries, 0)},
      {"--load_retry_interval_micros", "N", "Default: a minute",
       time(s.load_retry_interval, Duration(1))},
      {"--allow_version_labels_for_unavailable_models", "", "Let a new label wait for its version",
       truth(s.allows_early_labels)},
      {"--prefer_tflite_model", "", "Serve model.tflite where it lies in a SavedModel",
       truth(s.prefers_tflite)},
      {"--enable_model_warmup", "", "Replay a model's warm-up requests. Default: true",
       truth(s.replays_warm_up)},
      {"--num_request_iterations_for_warmup", "N", "Default: 1", integer(s.warm_up_repeats, 0)},
  };
}

std::vector<Flag> running_flags(Settings& s) {
  const auto take_threads = [&s](const std::string& word) {
    s.options.threads = std::max(1, static_cast<int>(parse_integer(word, 0, 1024)));
  };
  const auto take_precision = [&s](const std::string& word) {
    if (word != "bfloat16") {
      fail("expected bfloat16, but got '{}'", word);
    }
    s.options.precision = Precision::BFloat16;
  };
  return {
      {"--tensorflow_intra_op_parallelism", "N", "The threads of one run. Default: 1",
       take_threads},
      {"--tensorflow_session_parallelism", "N", "", take_threads},
      {"--mixed_precision", "TYPE", "", take_precision},
      {"--enable_batching", "", "Run requests that wait together as one", truth(s.batches)},
      {"--batching_parameters_file", "FILE", "The size of a batch, and how long it may wait",
       text(s.batching_parameters_file)},
      {"--enable_signature_method_name_check", "", "Hold classify and regress to their signatures",
       truth(s.checks_method_names)},
      {"--enable_serialization_as_tensor_content", "", "Send gRPC's results as raw bytes",
       truth(s.writes_tensor_content)},
  };
}

std::vector<Flag> network_flags(Settings& s) {
  return {
      {"--host", "ADDRESS", "Default: 127.0.0.1. 0.0.0.0 lets other machines in", text(s.host)},
      {"--port", "PORT", "For gRPC: a number, any, or 0 for none. Default: 8500",
       port(s.grpc_port)},
      {"--rest_api_port", "PORT", "Default: 8501 with MODEL, and otherwise none",
       port(s.rest_port)},
      {"--grpc_socket_path", "FILE", "Take gRPC on this Unix socket too", text(s.grpc_socket_path)},
      {"--grpc_channel_arguments", "KEY=VALUE,...", "Passed on to gRPC", text(s.grpc_arguments)},
      {"--ssl_config_file", "FILE", "The key and certificates for gRPC over TLS",
       text(s.ssl_config_file)},
      {"--rest_api_enable_cors_support", "", "Let any web page call the server",
       truth(s.allows_cors)},
      {"--metrics", "", "Give Prometheus metrics on the REST port", truth(s.has_metrics)},
      {"--monitoring_config_file", "FILE", "The same, with their path",
       text(s.monitoring_config_file)},
      {"--drain_delay_seconds", "S", "Go on taking requests after SIGTERM. Default: 0",
       time(s.drain_delay)},
      {"--drain_timeout_seconds", "S", "Then wait this long for answers. Default: 20",
       time(s.drain_time)},
      {"--enable_grpc_healthcheck_service", "", "", [](const std::string&) {}},  // It is always on.
  };
}

std::vector<Flag> limit_flags(ServerLimits& limits) {
  constexpr Duration kSecond = std::chrono::seconds(1);
  constexpr Duration kMillisecond = std::chrono::milliseconds(1);
  return {
      {"--max_request_bytes", "N", "Default: 64 MiB", integer(limits.request_bytes, 1)},
      {"--max_buffered_bytes", "N", "Of all requests together. Default: 1 GiB",
       integer(limits.buffered_bytes, 1, int64_t{1} << 40)},
      {"--max_connections", "N", "Default: 1024", integer(limits.connections, 1)},
      {"--max_queued_requests", "N", "Default: 1024", integer(limits.queue, 1)},
      {"--idle_timeout_seconds", "S", "Between a connection's requests. Default: 75",
       time(limits.idle_time, kSecond, /*may_be_zero=*/false)},
      {"--transfer_timeout_seconds", "S", "To send a request or take an answer. Default: 30",
       time(limits.transfer_time, kSecond, /*may_be_zero=*/false)},
      {"--rest_api_timeout_in_ms", "N", "To wait and run, or 0 for no limit. Default: 30000",
       time(limits.rest_time, kMillisecond)},
      {"--grpc_timeout_in_ms", "N", "The same for gRPC", time(limits.grpc_time, kMillisecond)},
  };
}

/// Those of TensorFlow Serving's flags that tune what Tensorkiln does not have.
void add_flags_without_effect(std::vector<Flag>& flags, Settings& settings) {
  const auto add = [&](const std::string& name, const std::string& type) {
    const auto note = [&settings, name](const std::string&) {
      settings.notes.push_back(name + " has no effect here");
    };
    flags.push_back({name, type, "", note});
  };
  for (const char* name :
       {"--rest_api_num_threads", "--grpc_max_threads", "--num_load_threads",
        "--num_unload_threads", "--tensorflow_inter_op_parallelism", "--num_tflite_pools",
        "--num_tflite_interpreters_per_pool", "--per_process_gpu_memory_fraction",
        "--thread_pool_factory_config_file"}) {
    add(name, "VALUE");
  }
  for (const char* name :
       {"--flush_filesystem_caches", "--remove_unused_fields_from_bundle_metagraph",
        "--xla_cpu_compilation_enabled", "--xla_gpu_compilation_enabled", "--enable_profiler",
        "--skip_initialize_tpu", "--enable_per_model_batching_parameters"}) {
    add(name, "");
  }
}

void add_refused_flags(std::vector<Flag>& flags) {
  const auto refuse_alts = [](const std::string& word) {
    if (word == "true") {
      fail("ALTS is not supported; use --ssl_config_file for TLS");
    }
  };
  const auto refuse_file = [](const std::string&) {
    fail("this file is not supported, and could change answers; set what it holds with flags");
  };
  flags.push_back({"--use_alts_credentials", "", "", refuse_alts});
  flags.push_back({"--platform_config_file", "FILE", "", refuse_file});
  flags.push_back({"--tensorflow_session_config_file", "FILE", "", refuse_file});
}

}  // namespace

std::vector<Flag> flags_for(Settings& settings) {
  std::vector<Flag> flags;
  for (const std::vector<Flag>& group : {model_flags(settings), network_flags(settings),
                                         running_flags(settings), limit_flags(settings.limits)}) {
    flags.insert(flags.end(), group.begin(), group.end());
  }
  add_flags_without_effect(flags, settings);
  add_refused_flags(flags);
  return flags;
}

}  // namespace kiln::serve
