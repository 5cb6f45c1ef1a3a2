#pragma once

// gRPC lies in a library of its own, which only a server that needs it loads. So other commands do
// not pay for starting its dozens of libraries, and they never meet TensorFlow's copies in Python.
// The library sees only bytes, and uses nothing of Tensorkiln's but this header.

#include <atomic>
#include <functional>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "serve/config_files.h"
#include "serve/status.h"

namespace kiln::serve {

struct GrpcCall {
  /// As in "/tensorflow.serving.PredictionService/Predict".
  std::string method;
  /// Still compressed, if it was.
  std::string message;
  Clock::time_point deadline;
  std::shared_ptr<const std::atomic<bool>> is_cancelled;
  /// Must be called once, on any thread.
  std::function<void(Reply)> respond;
};

struct GrpcSettings {
  /// As gRPC spells them. `GrpcServer::port` is that of the first.
  std::vector<std::string> addresses;
  std::optional<Tls> tls;
  std::vector<std::pair<std::string, std::string>> arguments;
  /// Those that the health check knows.
  std::vector<std::string> services;
  ServerLimits limits;
  /// They read, write and call `handle`.
  int threads = 1;
  /// Must not throw.
  std::function<void(GrpcCall)> handle;
};

class GrpcServer {
 public:
  /// It waits until every call has been answered.
  virtual ~GrpcServer() = default;
  virtual int port() const = 0;
  /// What the health check says.
  virtual void set_ready(bool is_ready) = 0;
  /// Takes no more calls, and returns once all have ended. At that time it cancels them.
  virtual void drain(Clock::time_point end) = 0;
};

/// Throws Error if the library cannot be loaded, or cannot listen.
std::unique_ptr<GrpcServer> start_grpc(const GrpcSettings& settings);

}  // namespace kiln::serve

/// The library's one entry. Null if it cannot listen.
extern "C" [[gnu::visibility("default")]] kiln::serve::GrpcServer* kiln_start_grpc(
    const kiln::serve::GrpcSettings& settings);
