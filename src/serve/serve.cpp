#include "serve/serve.h"

#include <arpa/inet.h>
#include <sys/resource.h>

#include <algorithm>
#include <sstream>

#include "serve/load_version.h"
#include "serve/routes.h"
#include "serve/stop_signal.h"
#include "support/error.h"
#include "support/interrupt.h"
#include "support/system/file.h"

namespace kiln::serve {
namespace {

constexpr int kUsualRestPort = 8501;

bool is_ipv6(const std::string& host) {
  in6_addr address{};
  return inet_pton(AF_INET6, host.c_str(), &address) == 1;
}

std::string address_of(const std::string& host, int port) {
  return is_ipv6(host) ? fmt::format("[{}]:{}", host, port) : fmt::format("{}:{}", host, port);
}

int rest_port_of(const Settings& settings) {
  return settings.rest_port.value_or(settings.model.empty() ? 0 : kUsualRestPort);
}

void check(const Settings& settings) {
  const bool has_other = !settings.model_base_path.empty() || !settings.model_config_file.empty();
  if (settings.model.empty() != has_other) {
    fail("give either MODEL, or --model_base_path or --model_config_file");
  }
  if (in_addr address{};
      inet_pton(AF_INET, settings.host.c_str(), &address) != 1 && !is_ipv6(settings.host)) {
    fail("--host must be an IP address, such as 127.0.0.1 or 0.0.0.0, not '{}'", settings.host);
  }
  const bool has_grpc = settings.grpc_port != 0 || !settings.grpc_socket_path.empty();
  if (!has_grpc && rest_port_of(settings) == 0) {
    fail("there is nothing to listen on: give --port or --rest_api_port");
  }
  if (!has_grpc && !settings.ssl_config_file.empty()) {
    fail("--ssl_config_file is for gRPC alone, which is turned off");
  }
  if (settings.grpc_port > 0 && settings.grpc_port == rest_port_of(settings)) {
    fail("--port and --rest_api_port must differ");
  }
}

std::vector<std::pair<std::string, std::string>> split_grpc_arguments(const std::string& text) {
  std::vector<std::pair<std::string, std::string>> arguments;
  std::istringstream words(text);
  for (std::string word; std::getline(words, word, ',');) {
    const size_t sign = word.find('=');
    if (sign == std::string::npos) {
      fail("--grpc_channel_arguments takes KEY=VALUE, not '{}'", word);
    }
    arguments.emplace_back(word.substr(0, sign), word.substr(sign + 1));
  }
  return arguments;
}

/// The usual soft limit is lower than the limit on connections.
void allow_all_files() {
  if (rlimit files{}; getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    setrlimit(RLIMIT_NOFILE, &files);
  }
}

class Server {
 public:
  explicit Server(const Settings& settings)
      : settings_(settings),
        tls_(read_tls(settings)),
        metrics_path_(read_metrics_path(settings)),
        metrics_(metrics_path_.has_value()),
        models_(settings,
                [this](const std::string& name, int64_t version, const std::string& path,
                       const Servable* running) {
                  return load_version(name, version, path, running, settings_, signal_.has_come());
                }),
        dispatcher_(settings, models_, metrics_, read_batching(settings)) {}
  Server(const Server&) = delete;
  Server& operator=(const Server&) = delete;

  /// Those that hold requests go first, and the network's threads before what they call.
  ~Server() {
    dispatcher_.stop();
    routes_.stop();
    grpc_.reset();
    if (http_) {
      // The last refusals need a moment to be sent.
      http_->wait_for_clients(Clock::now() + std::chrono::milliseconds(100));
      http_->stop_threads();
    }
  }

  void run() {
    try {
      load_first_models();
      listen();
      keep_up_to_date();
    } catch (const Interrupted&) {  // NOLINT(bugprone-empty-catch)
      // The signal came while a version was being loaded.
    }
    drain();
  }

 private:
  void load_first_models() {
    const std::string& file = settings_.model_config_file;
    config_text_ = file.empty() ? "" : read_file(file).view;
    const Configuration configuration = file.empty() ? configuration_from_flags(settings_)
                                                     : parse_configuration(config_text_, file);
    models_.configure(configuration, ModelManager::Origin::Start);
    // A folder of versions may yet be filled or mended.
    for (const auto& [name, config] : configuration) {
      if (!config.has_version_folders || settings_.version_poll == Duration()) {
        models_.require_available(name);
      }
    }
  }

  void listen() {
    const int threads = Dispatcher::count_workers(settings_) + 1;
    const std::string& host = settings_.host;
    std::vector<std::string> places;
    GrpcSettings grpc{.tls = tls_,
                      .arguments = split_grpc_arguments(settings_.grpc_arguments),
                      .services = Routes::grpc_services(),
                      .limits = settings_.limits,
                      .threads = threads,
                      .handle = std::bind_front(&Routes::take_grpc, &routes_)};
    if (settings_.grpc_port != 0) {
      grpc.addresses.push_back(address_of(host, std::max(settings_.grpc_port, 0)));
    }
    if (!settings_.grpc_socket_path.empty()) {
      places.push_back(grpc.addresses.emplace_back("unix:" + settings_.grpc_socket_path));
    }
    if (!grpc.addresses.empty()) {
      grpc_ = start_grpc(grpc);
    }
    if (settings_.grpc_port != 0) {
      places.push_back(address_of(host, grpc_->port()));
    }
    check_readiness();
    if (const int port = rest_port_of(settings_); port != 0) {
      http_.emplace(host, std::max(port, 0), threads, settings_.limits, routes_.http_service());
      log("Listening for REST on http://{}", address_of(host, http_->port()));
    }
    for (const std::string& place : places) {
      log("Listening for gRPC{} on {}", tls_ ? " with TLS" : "", place);
    }
    if (tls_ && http_) {
      log("warning: as in TensorFlow Serving, REST has no TLS and checks no client's certificate");
    }
    if (metrics_path_ && !http_) {
      log("warning: metrics need --rest_api_port");
    }
    if (host == Settings().host) {
      log("Only this machine can connect; --host=0.0.0.0 lets others in");
    }
  }

  /// It stays ready, so that one model that goes missing does not take the others out of service.
  void check_readiness() {
    const auto is_available = [](const auto& model) { return model.second > 0; };
    if (!is_ready_ && std::ranges::all_of(models_.count_available(), is_available)) {
      set_ready(true);
    }
  }

  void set_ready(bool is_ready) {
    is_ready_ = is_ready;
    if (grpc_) {
      grpc_->set_ready(is_ready);
    }
  }

  void keep_up_to_date() {
    const auto after = [](Duration wait) {
      return wait == Duration() ? Clock::time_point::max() : Clock::now() + wait;
    };
    const Duration config_poll =
        settings_.model_config_file.empty() ? Duration() : settings_.config_poll;
    Clock::time_point next_config = after(config_poll);
    Clock::time_point next_versions = after(settings_.version_poll);
    while (
        !signal_.wait_until(std::min({next_config, next_versions, after(std::chrono::hours(1))}))) {
      if (Clock::now() >= next_config) {
        reread_configuration();
        next_config = after(config_poll);
      }
      if (Clock::now() >= next_versions) {
        models_.poll();
        next_versions = after(settings_.version_poll);
      }
      check_readiness();
    }
  }

  void reread_configuration() {
    const std::string& file = settings_.model_config_file;
    try {
      const std::string text(read_file(file).view);
      if (text != config_text_) {
        models_.configure(parse_configuration(text, file), ModelManager::Origin::File);
        config_text_ = text;
        log("The changed {} is in force", file);
      }
      config_error_.clear();
    } catch (const Error& error) {
      if (std::exchange(config_error_, error.what()) != error.what()) {
        log("error: the old configuration stays: {}", error.what());
      }
    }
  }

  void drain() {
    log("Stopping, once the requests that have come are answered");
    set_ready(false);
    if (http_) {
      http_->send_clients_away();
    }
    if (http_ || grpc_) {
      std::this_thread::sleep_for(settings_.drain_delay);
    }
    const Clock::time_point end = Clock::now() + settings_.drain_time;
    if (http_) {
      http_->stop_listening();
    }
    if (grpc_) {
      grpc_->drain(end);
    }
    if (http_) {
      http_->wait_for_clients(end);
    }
  }

  const Settings& settings_;
  StopSignal signal_;
  const std::optional<Tls> tls_;
  const std::optional<std::string> metrics_path_;
  std::atomic<bool> is_ready_ = false;
  /// That of the configuration file which is in force, and why a later one is not.
  std::string config_text_;
  std::string config_error_;

  std::optional<HttpServer> http_;
  std::unique_ptr<GrpcServer> grpc_;
  Metrics metrics_;
  ModelManager models_;
  Dispatcher dispatcher_;
  Routes routes_{settings_, models_, dispatcher_, metrics_, metrics_path_, is_ready_};
};

}  // namespace

void serve(const Settings& settings) {
  check(settings);
  for (const std::string& note : settings.notes) {
    log("note: {}", note);
  }
  allow_all_files();
  Server(settings).run();
}

}  // namespace kiln::serve
