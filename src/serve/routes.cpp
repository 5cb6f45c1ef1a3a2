#include "serve/routes.h"

#include <algorithm>

#include "serve/protocol/grpc_methods.h"
#include "serve/protocol/gzip.h"
#include "serve/protocol/rest_methods.h"
#include "support/ascii.h"
#include "support/strings.h"

namespace kiln::serve {
namespace {

constexpr std::string_view kPredictionService = "/tensorflow.serving.PredictionService/";
constexpr std::string_view kStatusMethod = "/tensorflow.serving.ModelService/GetModelStatus";
constexpr std::string_view kReloadMethod =
    "/tensorflow.serving.ModelService/HandleReloadConfigRequest";

Clock::time_point deadline_after(Duration limit) {
  return limit == Duration() ? Clock::time_point::max() : Clock::now() + limit;
}

Reply reply_of(FunctionRef<std::string()> answer) {
  try {
    return {Code::Ok, answer()};
  } catch (const std::exception&) {
    return describe_failure();
  }
}

/// For a question that is answered on the network's thread, and so must be small.
std::string unpack_question(const GrpcCall& call) {
  constexpr size_t kLargest = 64 << 10;
  if (call.message.size() > kLargest) {
    refuse(Code::ResourceExhausted, "this method takes at most {} bytes", kLargest);
  }
  return unpack_message(call.message, kLargest);
}

HttpResponse to_http(Reply reply) {
  return {http_status_of(reply.code),
          reply.code == Code::Ok ? std::move(reply.content) : error_json(reply.content)};
}

}  // namespace

Routes::Routes(const Settings& settings, ModelManager& models, Dispatcher& dispatcher,
               const Metrics& metrics, std::optional<std::string> metrics_path,
               const std::atomic<bool>& is_ready)
    : settings_(settings),
      models_(models),
      dispatcher_(dispatcher),
      metrics_(metrics),
      metrics_path_(std::move(metrics_path)),
      is_ready_(is_ready) {}

HttpService Routes::http_service() {
  HttpService service{std::bind_front(&Routes::take_http, this), error_json};
  if (settings_.allows_cors) {
    service.headers = {{"Access-Control-Allow-Origin", "*"},
                       {"Access-Control-Allow-Methods", "POST, GET"},
                       {"Access-Control-Allow-Headers", "Content-Type"}};
  }
  return service;
}

std::optional<HttpResponse> Routes::answer_own(const HttpRequest& request,
                                               std::string_view path) const {
  if (path == metrics_path_) {
    return HttpResponse{200,
                        metrics_.page(models_.count_available(), dispatcher_.queued_requests()),
                        "text/plain; version=0.0.4; charset=utf-8"};
  }
  if (path == "/live" || path == "/ready") {
    return to_http(path == "/live" || is_ready_
                       ? Reply{Code::Ok, "{}\n"}
                       : Reply{Code::Unavailable, "the server lacks a model, or is stopping"});
  }
  if (to_lower(path.substr(0, 4)) != "/v1/") {
    return to_http(
        {Code::NotFound, "there is no such path; those of models start with /v1/models/"});
  }
  if (request.method == "OPTIONS") {
    return to_http(request.origin.starts_with("http")
                       ? Reply()
                       : Reply{Code::FailedPrecondition, "a CORS preflight needs an Origin"});
  }
  return std::nullopt;
}

void Routes::take_http(HttpRequest request, std::function<void(HttpResponse)> respond) {
  const std::string_view path =
      std::string_view(request.target).substr(0, request.target.find('?'));
  std::optional<HttpResponse> response;
  RestCall call;
  try {
    response = answer_own(request, path);
    call = response ? RestCall() : parse_path(request.method, path);
    if (call.verb == "status") {
      response = {200, status_json(models_.status(call.model))};
    } else if (call.verb == "metadata") {
      response = {200, metadata_json(*models_.find(call.model))};
    }
  } catch (const std::exception&) {
    response = to_http(describe_failure());
  }
  if (response) {
    respond(std::move(*response));
    return;
  }
  dispatcher_.submit({
      .api = call.verb,
      .protocol = "REST",
      .read =
          [this, call, request = std::move(request)](Finder find) {
            return read_rest(call, request.body, request.content_encoding, find, settings_);
          },
      .deadline = deadline_after(settings_.limits.rest_time),
      .respond = [respond =
                      std::move(respond)](Reply reply) { respond(to_http(std::move(reply))); },
  });
}

std::vector<std::string> Routes::grpc_services() {
  // TensorFlow Serving's health check knows them by their short names.
  return {"PredictionService", "tensorflow.serving.PredictionService", "ModelService",
          "tensorflow.serving.ModelService"};
}

void Routes::take_grpc(GrpcCall call) {
  const std::string_view name =
      call.method.starts_with(kPredictionService)
          ? std::string_view(call.method).substr(kPredictionService.size())
          : "";
  if (const auto method = std::ranges::find(grpc_methods(), name, &GrpcMethod::name);
      method != grpc_methods().end()) {
    dispatcher_.submit({
        .api = method->name,
        .protocol = "GRPC",
        .read =
            [this, method, message = std::move(call.message)](Finder find) mutable {
              return method->read(
                  unpack_message(std::move(message), settings_.limits.request_bytes), find,
                  settings_);
            },
        .deadline = std::min(call.deadline, deadline_after(settings_.limits.grpc_time)),
        .is_cancelled = std::move(call.is_cancelled),
        .respond = std::move(call.respond),
    });
  } else if (call.method == kReloadMethod) {
    reload(std::move(call));
  } else {
    call.respond(reply_of([&] {
      if (call.method == kStatusMethod) {
        return answer_status(unpack_question(call), models_);
      }
      if (name != "GetModelMetadata") {
        refuse(Code::Unimplemented, "there is no method {}", kiln::quoted(call.method));
      }
      return answer_metadata(unpack_question(call),
                             [&](const ModelChoice& choice) { return models_.find(choice); });
    }));
  }
}

void Routes::reload(GrpcCall call) {
  constexpr int kMostWaiting = 16;
  if (++reloads_ > kMostWaiting) {
    --reloads_;
    call.respond({Code::Unavailable, "too many changes of configuration are waiting"});
    return;
  }
  reloader_.post([this, call = std::move(call)] {
    Reply reply{Code::Cancelled, "the client has gone"};
    if (!*call.is_cancelled) {
      reply = reply_of([&] {
        return answer_reload(unpack_message(call.message, settings_.limits.request_bytes), models_);
      });
      log("A client has sent a configuration: {}",
          reply.code == Code::Ok ? "it is in force" : reply.content);
    }
    --reloads_;
    call.respond(std::move(reply));
  });
}

}  // namespace kiln::serve
