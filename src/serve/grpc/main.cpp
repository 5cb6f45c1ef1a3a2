// libkiln_grpc.so; see serve/network/grpc_server.h.

#include <grpc/grpc.h>
#include <grpcpp/generic/async_generic_service.h>
#include <grpcpp/health_check_service_interface.h>
#include <grpcpp/resource_quota.h>
#include <grpcpp/security/server_credentials.h>
#include <grpcpp/server.h>
#include <grpcpp/server_builder.h>

#include <algorithm>
#include <condition_variable>
#include <future>
#include <list>
#include <mutex>
#include <thread>

#include "serve/network/grpc_server.h"
#include "support/numbers.h"

namespace kiln::serve {
namespace {

using SystemClock = std::chrono::system_clock;

constexpr std::chrono::milliseconds kTick(50);

/// What the completion queue hands back.
using Step = std::function<void(bool is_ok)>;

void* tag_for(Step step) {
  return new Step(std::move(step));
}

int milliseconds(Duration time) {
  return static_cast<int>(
      std::min<int64_t>(std::chrono::ceil<std::chrono::milliseconds>(time).count(), INT32_MAX - 1));
}

std::shared_ptr<grpc::ServerCredentials> credentials_for(const std::optional<Tls>& tls) {
  if (!tls) {
    return grpc::InsecureServerCredentials();
  }
  grpc::SslServerCredentialsOptions options(
      tls->client_authorities.empty() ? GRPC_SSL_DONT_REQUEST_CLIENT_CERTIFICATE
                                      : GRPC_SSL_REQUEST_AND_REQUIRE_CLIENT_CERTIFICATE_AND_VERIFY);
  options.pem_root_certs = tls->client_authorities;
  options.pem_key_cert_pairs.push_back({tls->key, tls->certificate});
  return grpc::SslServerCredentials(options);
}

void configure(grpc::ServerBuilder& builder, const GrpcSettings& settings) {
  const ServerLimits& limits = settings.limits;
  std::map<std::string, std::string> arguments = {
      // Otherwise two servers on one port would share its clients without a word.
      {GRPC_ARG_ALLOW_REUSEPORT, "0"},
      // gRPC would unpack a message whole, and only then look at its size.
      {GRPC_ARG_ENABLE_PER_MESSAGE_DECOMPRESSION, "0"},
      {GRPC_ARG_MAX_CONNECTION_IDLE_MS, std::to_string(milliseconds(limits.idle_time))},
      {GRPC_ARG_SERVER_HANDSHAKE_TIMEOUT_MS, std::to_string(milliseconds(limits.transfer_time))},
      {GRPC_ARG_MAX_CONCURRENT_STREAMS, std::to_string(limits.queue + 64)},
  };
  for (const auto& [key, value] : settings.arguments) {
    arguments[key] = value;
  }
  for (const auto& [key, value] : arguments) {
    if (const std::optional<int> number = try_parse<int>(value)) {
      builder.AddChannelArgument(key, *number);
    } else {
      builder.AddChannelArgument(key, value);
    }
  }
  builder.SetMaxReceiveMessageSize(static_cast<int>(limits.request_bytes));
  builder.SetResourceQuota(grpc::ResourceQuota().Resize(limits.buffered_bytes));
}

class Server final : public GrpcServer {
 public:
  explicit Server(GrpcSettings settings) : settings_(std::move(settings)) {
    grpc::EnableDefaultHealthCheckService(true);
    grpc::ServerBuilder builder;
    configure(builder, settings_);
    for (const std::string& address : settings_.addresses) {
      builder.AddListeningPort(address, credentials_for(settings_.tls),
                               address == settings_.addresses.front() ? &port_ : nullptr);
    }
    builder.RegisterAsyncGenericService(&service_);
    queue_ = builder.AddCompletionQueue();
    server_ = builder.BuildAndStart();
    if (!server_) {
      return;
    }
    set_ready(false);
    for (int i = 0; i < settings_.threads; ++i) {
      await_call();
      threads_.emplace_back([this] { take_steps(); });
    }
    sweeper_ = std::jthread([this](const std::stop_token& stop) {
      for (; !stop.stop_requested(); std::this_thread::sleep_for(kTick)) {
        cancel_stalled();
      }
    });
  }

  ~Server() override {
    if (server_) {
      drain(Clock::now());
      std::unique_lock lock(mutex_);
      change_.wait(lock, [&] { return live_ == 0; });
    }
    queue_->Shutdown();
    take_steps();
    threads_.clear();
  }

  bool is_listening() const { return server_ != nullptr; }
  int port() const override { return port_; }

  void set_ready(bool is_ready) override {
    grpc::HealthCheckServiceInterface& health = *server_->GetHealthCheckService();
    health.SetServingStatus(is_ready);
    for (const std::string& service : settings_.services) {
      health.SetServingStatus(service, is_ready);
    }
  }

  void drain(Clock::time_point end) override {
    std::unique_lock lock(mutex_);
    if (std::exchange(is_draining_, true)) {
      return;
    }
    const SystemClock::time_point deadline = SystemClock::now() + (end - Clock::now());
    const std::future<void> done =
        std::async(std::launch::async, [this, deadline] { server_->Shutdown(deadline); });
    // gRPC would also wait for idle clients to answer its farewell, and for those that watch
    // health.
    change_.wait_until(lock, end, [&] { return live_ == 0; });
    lock.unlock();
    if (done.wait_for(4 * kTick) != std::future_status::ready) {
      grpc_server_cancel_all_calls(server_->c_server());
    }
  }

 private:
  struct Call;
  using Waiting = std::list<std::pair<Clock::time_point, std::weak_ptr<Call>>>;

  /// Counts a call until all of gRPC's objects for it are gone.
  struct Count {
    explicit Count(Server& server) : server(server) { ++server.live_; }
    Count(const Count&) = delete;
    ~Count() {
      const std::scoped_lock lock(server.mutex_);
      if (--server.live_ == 0) {
        server.change_.notify_all();
      }
    }
    Server& server;
  };

  struct Call {
    explicit Call(Server& server) : count(server) {}
    Count count;
    grpc::GenericServerContext context;
    grpc::GenericServerAsyncReaderWriter stream{&context};
    grpc::ByteBuffer message;
    std::shared_ptr<std::atomic<bool>> is_cancelled = std::make_shared<std::atomic<bool>>();
    /// While it waits for its client, to send or to take a message.
    std::optional<Waiting::iterator> place;
    int64_t buffered_bytes = 0;
  };
  using CallPointer = std::shared_ptr<Call>;

  void take_steps() {
    void* tag = nullptr;
    for (bool is_ok = false; queue_->Next(&tag, &is_ok);) {
      (*std::unique_ptr<Step>(static_cast<Step*>(tag)))(is_ok);
    }
  }

  void await_call() {
    const std::scoped_lock lock(mutex_);
    if (is_draining_) {
      return;
    }
    const auto call = std::make_shared<Call>(*this);
    void* ending = tag_for([call](bool) { *call->is_cancelled = call->context.IsCancelled(); });
    call->context.AsyncNotifyWhenDone(ending);
    void* start = tag_for([this, call, ending](bool is_ok) {
      if (!is_ok) {
        delete static_cast<Step*>(ending);  // gRPC hands it back only for a call that began.
        return;
      }
      await_call();
      wait_for_client(call);
      call->stream.Read(&call->message, tag_for([this, call](bool is_ok) { handle(call, is_ok); }));
    });
    service_.RequestCall(&call->context, &call->stream, queue_.get(), queue_.get(), start);
  }

  void handle(const CallPointer& call, bool has_message) {
    constexpr int64_t kSmallMessage = 64 << 10;
    stop_waiting(*call);
    std::vector<grpc::Slice> slices;
    if (!has_message || !call->message.Dump(&slices).ok()) {
      respond(call, {Code::InvalidArgument, "the call has no message"});
      return;
    }
    const auto size = static_cast<int64_t>(call->message.Length());
    call->buffered_bytes = size > kSmallMessage ? size : 0;
    const int64_t buffered = buffered_bytes_ += call->buffered_bytes;
    if (size > kSmallMessage && buffered > settings_.limits.buffered_bytes) {
      respond(call, {Code::Unavailable, "requests have used up the server's --max_buffered_bytes"});
      return;
    }
    std::string message;
    message.reserve(size);
    for (const grpc::Slice& slice : std::exchange(slices, {})) {
      message.append(reinterpret_cast<const char*>(slice.begin()), slice.size());
    }
    call->message.Clear();
    const auto left = call->context.deadline() - SystemClock::now();
    settings_.handle({call->context.method(), std::move(message),
                      left > std::chrono::years(1) ? Clock::time_point::max() : Clock::now() + left,
                      call->is_cancelled,
                      [this, call](Reply reply) { respond(call, std::move(reply)); }});
  }

  void respond(const CallPointer& call, Reply reply) {
    buffered_bytes_ -= call->buffered_bytes;
    wait_for_client(call);
    void* sent = tag_for([this, call](bool) { stop_waiting(*call); });
    if (reply.code != Code::Ok) {
      call->stream.Finish({static_cast<grpc::StatusCode>(reply.code), reply.content}, sent);
      return;
    }
    const grpc::Slice slice(reply.content);
    call->stream.WriteAndFinish(grpc::ByteBuffer(&slice, 1), {}, grpc::Status::OK, sent);
  }

  void wait_for_client(const CallPointer& call) {
    const std::scoped_lock lock(mutex_);
    call->place = waiting_.emplace(waiting_.end(), Clock::now(), call);
  }

  void stop_waiting(Call& call) {
    const std::scoped_lock lock(mutex_);
    if (call.place) {
      waiting_.erase(*std::exchange(call.place, std::nullopt));
    }
  }

  /// Those that have waited too long for their clients, and the oldest if too many wait.
  void cancel_stalled() {
    const ServerLimits& limits = settings_.limits;
    std::vector<CallPointer> stalled;
    std::unique_lock lock(mutex_);
    while (!waiting_.empty() && (std::ssize(waiting_) > limits.connections + limits.queue ||
                                 Clock::now() - waiting_.front().first > limits.transfer_time)) {
      // A step that has yet to be taken holds it.
      stalled.emplace_back(waiting_.front().second.lock())->place.reset();
      waiting_.pop_front();
    }
    lock.unlock();
    for (const CallPointer& call : stalled) {
      call->context.TryCancel();
    }
  }

  const GrpcSettings settings_;
  int port_ = 0;
  std::atomic<int64_t> buffered_bytes_ = 0;

  std::mutex mutex_;
  std::condition_variable change_;
  bool is_draining_ = false;
  int64_t live_ = 0;
  /// The oldest first.
  Waiting waiting_;

  grpc::AsyncGenericService service_;
  std::unique_ptr<grpc::ServerCompletionQueue> queue_;
  std::unique_ptr<grpc::Server> server_;
  std::vector<std::jthread> threads_;
  std::jthread sweeper_;
};

}  // namespace
}  // namespace kiln::serve

kiln::serve::GrpcServer* kiln_start_grpc(const kiln::serve::GrpcSettings& settings) {
  auto server = std::make_unique<kiln::serve::Server>(settings);
  return server->is_listening() ? server.release() : nullptr;
}
