#include "serve/network/http_server.h"

#include <sys/socket.h>

#include <array>
#include <atomic>
#include <boost/asio/io_context.hpp>
#include <boost/asio/ip/tcp.hpp>
#include <boost/asio/post.hpp>
#include <boost/asio/steady_timer.hpp>
#include <boost/asio/write.hpp>
#include <boost/beast/core/flat_buffer.hpp>
#include <boost/beast/http/read.hpp>
#include <boost/beast/http/string_body.hpp>
#include <boost/beast/http/write.hpp>
#include <condition_variable>
#include <mutex>
#include <set>
#include <thread>

#include "support/error.h"

namespace kiln::serve {
namespace {

namespace asio = boost::asio;
namespace http = boost::beast::http;
using asio::ip::tcp;
using ErrorCode = boost::system::error_code;
using Socket = asio::basic_stream_socket<tcp, asio::io_context::executor_type>;

constexpr uint32_t kMostHeaderBytes = 32 << 10;
/// Bodies up to this size are taken even when large ones have used up the budget.
constexpr int64_t kSmallBody = 64 << 10;
constexpr std::chrono::milliseconds kTick(50);
/// For reading on after a refusal. Closing with unread bytes could destroy the response.
constexpr std::chrono::seconds kLingerTime(2);
/// A connection that has waited this long for its client makes way for a new one.
constexpr std::chrono::milliseconds kLeastTenure(500);

class Connection;

struct Shared {
  ServerLimits limits;
  HttpService service;
  std::atomic<bool> sends_clients_away = false;
  std::atomic<int64_t> buffered_bytes = 0;

  /// Over the set, and over each member's phase.
  std::mutex mutex;
  std::condition_variable emptied;
  std::set<Connection*> connections;
};

/// It has one operation under way at a time, so it needs no strand. Another thread ends a wait by
/// shutting the socket down.
class Connection : public std::enable_shared_from_this<Connection> {
 public:
  enum class Phase : uint8_t { Idle, Reading, Working, Writing, Lingering };

  Connection(Shared& shared, Socket socket)
      : shared_(shared), socket_(std::move(socket)), descriptor_(socket_.native_handle()) {
    const std::scoped_lock lock(shared_.mutex);
    shared_.connections.insert(this);
  }
  Connection(const Connection&) = delete;
  Connection& operator=(const Connection&) = delete;

  ~Connection() {
    count_buffered(0);
    const std::scoped_lock lock(shared_.mutex);
    shared_.connections.erase(this);
    shared_.emptied.notify_all();
  }

  void await_request() {
    constexpr size_t kFirstBuffer = 4 << 10;
    enter(Phase::Idle);
    parser_.emplace();
    parser_->header_limit(kMostHeaderBytes);
    parser_->body_limit(shared_.limits.request_bytes);
    has_invited_ = false;
    if (buffer_.size() > 0) {
      enter(Phase::Reading);
      read();
      return;
    }
    socket_.async_read_some(buffer_.prepare(kFirstBuffer),
                            [self = shared_from_this()](ErrorCode error, size_t size) {
                              if (!error) {
                                self->buffer_.commit(size);
                                self->enter(Phase::Reading);
                                self->read();
                              }
                            });
  }

  void refuse(int status, const std::string& message) {
    parser_.reset();
    keeps_alive_ = false;
    respond({status, shared_.service.describe_error(message)});
  }

  // The rest needs the shared lock.

  bool is_idle() const { return phase_ == Phase::Idle; }
  bool is_cut_off() const { return is_cut_off_; }

  /// Zero if it is the server that it waits for.
  Clock::duration time_waited(Clock::time_point now) const {
    return phase_ == Phase::Working ? Clock::duration() : now - since_;
  }

  Clock::duration patience() const {
    if (phase_ == Phase::Lingering) {
      return kLingerTime;
    }
    return is_idle() ? shared_.limits.idle_time : shared_.limits.transfer_time;
  }

  /// What has arrived can still be read, and answered.
  void cut_off() {
    is_cut_off_ = true;
    ::shutdown(descriptor_, is_idle() || phase_ == Phase::Reading ? SHUT_RD : SHUT_RDWR);
  }

 private:
  void enter(Phase phase) {
    const std::scoped_lock lock(shared_.mutex);
    phase_ = phase;
    since_ = Clock::now();
  }

  /// Returns whether the budget allows it.
  bool count_buffered(int64_t bytes) {
    bytes = bytes > kSmallBody ? bytes : 0;
    const int64_t growth = bytes - std::exchange(buffered_bytes_, bytes);
    return growth == 0 || (shared_.buffered_bytes += growth) <= shared_.limits.buffered_bytes;
  }

  /// Parses what is at hand without a turn through the event loop, which most requests never need.
  void read() {
    ErrorCode error;
    while (!error && !parser_->is_done() && buffer_.size() > 0) {
      buffer_.consume(parser_->put(buffer_.data(), error));
    }
    if (error == http::error::body_limit) {
      refuse(413, fmt::format("the body exceeds the server's --max_request_bytes of {}",
                              shared_.limits.request_bytes));
    } else if (error == http::error::header_limit || buffer_.size() > 4 * kSmallBody) {
      refuse(431, fmt::format("the headers exceed the limit of {} bytes", kMostHeaderBytes));
    } else if (error && error != http::error::need_more) {
      refuse(400, "the request is not valid HTTP: " + error.message());
    } else if (!count_buffered(std::ssize(parser_->get().body()))) {
      refuse(503, "requests have used up the server's --max_buffered_bytes");
    } else if (parser_->is_done()) {
      handle(parser_->release());
    } else if (is_cut_off_) {
      refuse(408, "the request took too long to arrive");
    } else if (parser_->is_header_done() && !std::exchange(has_invited_, true) &&
               boost::beast::iequals(parser_->get()[http::field::expect], "100-continue")) {
      invite_body();
    } else {
      read_more();
    }
  }

  void read_more() {
    socket_.async_read_some(buffer_.prepare(kSmallBody),
                            [self = shared_from_this()](ErrorCode error, size_t size) {
                              self->buffer_.commit(size);
                              if (!error || self->is_cut_off_) {
                                self->read();
                              }
                            });
  }

  void invite_body() {
    static constexpr std::string_view kInvitation = "HTTP/1.1 100 Continue\r\n\r\n";
    enter(Phase::Writing);
    asio::async_write(socket_, asio::buffer(kInvitation.data(), kInvitation.size()),
                      [self = shared_from_this()](ErrorCode error, size_t) {
                        if (!error) {
                          self->enter(Phase::Reading);
                          self->read_more();
                        }
                      });
  }

  void handle(http::request<http::string_body> request) {
    enter(Phase::Working);
    keeps_alive_ = request.keep_alive();
    version_ = request.version();
    wants_body_ = request.method() != http::verb::head;
    shared_.service.handle(
        {request.method_string(), request.target(), request[http::field::content_encoding],
         request[http::field::origin], std::move(request.body())},
        [self = shared_from_this()](HttpResponse response) { self->respond(std::move(response)); });
  }

  void respond(HttpResponse response) {
    enter(Phase::Writing);
    count_buffered(0);
    keeps_alive_ = keeps_alive_ && !shared_.sends_clients_away && !is_cut_off_;
    response_ = {};
    response_.version(version_);
    response_.result(response.status);
    response_.keep_alive(keeps_alive_);
    response_.set(http::field::content_type, response.content_type);
    response_.set("X-Content-Type-Options", "nosniff");
    for (const auto& [name, value] : shared_.service.headers) {
      response_.set(name, value);
    }
    response_.content_length(response.body.size());
    if (std::exchange(wants_body_, true)) {
      response_.body() = std::move(response.body);
    }
    http::async_write(socket_, response_, [self = shared_from_this()](ErrorCode error, size_t) {
      std::string().swap(self->response_.body());
      if (error) {
        return;
      }
      if (self->keeps_alive_) {
        self->await_request();
      } else {
        self->enter(Phase::Lingering);
        ::shutdown(self->descriptor_, SHUT_WR);
        self->linger(Clock::now() + kLingerTime);
      }
    });
  }

  void linger(Clock::time_point end) {
    socket_.async_read_some(buffer_.prepare(kSmallBody),
                            [self = shared_from_this(), end](ErrorCode error, size_t) {
                              if (!error && Clock::now() < end) {
                                self->linger(end);
                              }
                            });
  }

  Shared& shared_;
  Socket socket_;
  const int descriptor_;
  boost::beast::flat_buffer buffer_;
  std::optional<http::request_parser<http::string_body>> parser_;
  http::response<http::string_body> response_;
  int64_t buffered_bytes_ = 0;
  unsigned version_ = 11;
  bool keeps_alive_ = false;
  bool wants_body_ = true;
  bool has_invited_ = false;

  Phase phase_ = Phase::Idle;
  Clock::time_point since_ = Clock::now();
  std::atomic<bool> is_cut_off_ = false;
};

}  // namespace

struct HttpServer::Implementation {
  void accept() {
    acceptor.async_accept(traffic, [this](ErrorCode error, Socket socket) {
      if (!error) {
        admit(std::move(socket));
        accept();
      } else if (acceptor.is_open()) {
        // It may be out of files, and must not spin until some are closed.
        make_way();
        pause.expires_after(kTick);
        pause.async_wait([this](ErrorCode) { accept(); });
      }
    });
  }

  void admit(Socket socket) {
    std::unique_lock lock(shared.mutex);
    const int64_t count = std::ssize(shared.connections);
    lock.unlock();
    // Those that are being turned away count too, but only so many are told why.
    if (count >= 2 * shared.limits.connections + 64) {
      return;
    }
    const bool has_room = count < shared.limits.connections || make_way();
    ErrorCode ignored;
    socket.set_option(tcp::no_delay(true), ignored);  // NOLINT(bugprone-unused-return-value)
    const auto connection = std::make_shared<Connection>(shared, std::move(socket));
    if (has_room) {
      connection->await_request();
    } else {
      connection->refuse(503, fmt::format("the server has reached its --max_connections of {}",
                                          shared.limits.connections));
    }
  }

  /// Ends the connection that has waited longest for its client, so that stalled ones cannot keep
  /// others out. Returns whether there was one.
  bool make_way() {
    const std::scoped_lock lock(shared.mutex);
    const Clock::time_point now = Clock::now();
    Connection* chosen = nullptr;
    Clock::duration longest = kLeastTenure;
    for (Connection* connection : shared.connections) {
      if (!connection->is_cut_off() && connection->time_waited(now) > longest) {
        chosen = connection;
        longest = connection->time_waited(now);
      }
    }
    if (chosen != nullptr) {
      chosen->cut_off();
    }
    return chosen != nullptr;
  }

  void watch_times() {
    const std::scoped_lock lock(shared.mutex);
    const Clock::time_point now = Clock::now();
    for (Connection* connection : shared.connections) {
      // While it drains, a client that has just connected gets a moment to send its request.
      const bool is_unwanted = !acceptor.is_open() && connection->is_idle();
      if (connection->time_waited(now) > (is_unwanted ? kLeastTenure : connection->patience())) {
        connection->cut_off();
      }
    }
    timer.expires_after(kTick);
    timer.async_wait([this](ErrorCode) { watch_times(); });
  }

  void start_thread(asio::io_context& context) {
    threads.emplace_back([&context] {
      const auto stays = asio::make_work_guard(context);
      while (!context.stopped()) {
        try {
          context.run();
        } catch (const std::exception& error) {
          log("error: a connection was dropped: {}", error.what());
        }
      }
    });
  }

  void stop_threads() {
    door.stop();
    traffic.stop();
    threads.clear();
  }

  Shared shared;
  asio::io_context traffic;
  /// Its one thread accepts connections and watches their times.
  asio::io_context door;
  tcp::acceptor acceptor{door};
  asio::steady_timer timer{door};
  asio::steady_timer pause{door};
  int port = 0;
  std::vector<std::jthread> threads;
};

HttpServer::HttpServer(const std::string& host, int port, int threads, const ServerLimits& limits,
                       HttpService service)
    : implementation_(std::make_unique<Implementation>()) {
  Implementation& self = *implementation_;
  self.shared.limits = limits;
  self.shared.service = std::move(service);
  try {
    self.acceptor = tcp::acceptor(self.door, tcp::endpoint(asio::ip::make_address(host), port));
    self.port = self.acceptor.local_endpoint().port();
    self.accept();
    self.watch_times();
    self.start_thread(self.door);
    for (int i = 0; i < threads; ++i) {
      self.start_thread(self.traffic);
    }
  } catch (const boost::system::system_error& error) {
    fail("cannot listen for REST on port {} of {}: {}", port, host, error.code().message());
  } catch (...) {
    self.stop_threads();
    throw;
  }
}

HttpServer::~HttpServer() {
  stop_threads();
}

int HttpServer::port() const {
  return implementation_->port;
}

void HttpServer::send_clients_away() {
  implementation_->shared.sends_clients_away = true;
}

void HttpServer::stop_listening() {
  send_clients_away();
  asio::post(implementation_->door, [this] { implementation_->acceptor.close(); });
}

void HttpServer::wait_for_clients(Clock::time_point end) {
  Shared& shared = implementation_->shared;
  std::unique_lock lock(shared.mutex);
  shared.emptied.wait_until(lock, end, [&] { return shared.connections.empty(); });
}

void HttpServer::stop_threads() {
  implementation_->stop_threads();
}

}  // namespace kiln::serve
