#pragma once

#include <atomic>
#include <optional>
#include <string>

#include "serve/network/grpc_server.h"
#include "serve/network/http_server.h"
#include "serve/run/dispatcher.h"

namespace kiln::serve {

/// Sends each request to what answers it. Questions about the server never wait for a model.
class Routes {
 public:
  /// What it refers to must outlive it.
  Routes(const Settings& settings, ModelManager& models, Dispatcher& dispatcher,
         const Metrics& metrics, std::optional<std::string> metrics_path,
         const std::atomic<bool>& is_ready);

  HttpService http_service();
  void take_grpc(GrpcCall call);
  static std::vector<std::string> grpc_services();

  /// Waits for a change of configuration that has begun, and drops the others.
  void stop() { reloader_.stop(); }

 private:
  void take_http(HttpRequest request, std::function<void(HttpResponse)> respond);
  /// Nothing for a path of TensorFlow Serving's API.
  std::optional<HttpResponse> answer_own(const HttpRequest& request, std::string_view path) const;
  void reload(GrpcCall call);

  const Settings& settings_;
  ModelManager& models_;
  Dispatcher& dispatcher_;
  const Metrics& metrics_;
  const std::optional<std::string> metrics_path_;
  const std::atomic<bool>& is_ready_;
  std::atomic<int> reloads_ = 0;
  Workers reloader_{1};
};

}  // namespace kiln::serve
