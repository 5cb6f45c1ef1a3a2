#pragma once

#include <functional>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "serve/settings.h"
#include "serve/status.h"

namespace kiln::serve {

struct HttpRequest {
  std::string method;
  std::string target;
  std::string content_encoding;
  std::string origin;
  std::string body;
};

struct HttpResponse {
  int status = 200;
  std::string body;
  std::string_view content_type = "application/json";
};

struct HttpService {
  /// Must not throw. It calls `respond` once, then or later, on any thread.
  std::function<void(HttpRequest, std::function<void(HttpResponse)> respond)> handle;
  /// The body for a request that is refused before it gets that far.
  std::function<std::string(const std::string& message)> describe_error;
  /// For every response.
  std::vector<std::pair<std::string, std::string>> headers;
};

/// HTTP/1.1 within the limits. A client that is slow holds no thread.
class HttpServer {
 public:
  /// Throws Error if it cannot listen. `threads` read, write and call the service.
  HttpServer(const std::string& host, int port, int threads, const ServerLimits& limits,
             HttpService service);
  /// No `respond` may be left.
  ~HttpServer();

  int port() const;

  /// Asks each client to close its connection after its next answer.
  void send_clients_away();
  /// The same, and it takes no more connections and closes those that are idle.
  void stop_listening();
  /// Returns once all connections have ended, or at that time.
  void wait_for_clients(Clock::time_point end);
  /// After this it calls the service no more.
  void stop_threads();

 private:
  struct Implementation;
  std::unique_ptr<Implementation> implementation_;
};

}  // namespace kiln::serve
