#include "serve/protocol/rest_methods.h"

#include <fmt/format.h>
#include <google/protobuf/util/json_util.h>

#include <algorithm>
#include <charconv>

#include "serve/protocol/gzip.h"
#include "serve/protocol/json_examples.h"
#include "serve/protocol/json_predict.h"
#include "support/ascii.h"
#include "support/error.h"
#include "support/numbers.h"
#include "support/strings.h"

namespace kiln::serve {
namespace {

/// Takes `word` from the start of `path`, in any letter case.
bool take(std::string_view& path, std::string_view word) {
  const bool is_there = to_lower(path.substr(0, word.size())) == word;
  path.remove_prefix(is_there ? word.size() : 0);
  return is_there;
}

/// Takes a name, and undoes its percent-encoding.
std::string take_name(std::string_view& path) {
  std::string name;
  while (!path.empty() && path[0] != '/' && path[0] != ':') {
    uint8_t byte = path[0];
    uint8_t spelled = 0;
    if (byte == '%' && path.size() >= 3 &&
        std::from_chars(path.data() + 1, path.data() + 3, spelled, 16).ptr == path.data() + 3) {
      byte = spelled;
      path.remove_prefix(2);
    }
    name += static_cast<char>(byte);
    path.remove_prefix(1);
  }
  return name;
}

std::optional<RestCall> match_path(std::string_view method, std::string_view path) {
  RestCall call;
  if (!take(path, "/v1/models/")) {
    return std::nullopt;
  }
  call.model.name = take_name(path);
  if (take(path, "/versions/")) {
    call.model.version = try_parse<int64_t>(take_name(path));
    if (call.model.version.value_or(-1) < 0) {
      return std::nullopt;
    }
  } else if (take(path, "/labels/")) {
    call.model.label = take_name(path);
  }
  struct Ending {
    std::string_view method;
    std::string_view text;
    std::string_view verb;
  };
  for (const Ending& ending : {Ending{"POST", ":predict", "predict"},
                               {"POST", ":classify", "classify"},
                               {"POST", ":regress", "regress"},
                               {"GET", "/metadata", "metadata"},
                               {"GET", "", "status"}}) {
    if (method == ending.method && to_lower(path) == ending.text) {
      call.verb = ending.verb;
      return call;
    }
  }
  return std::nullopt;
}

Json parse_body(std::string_view body, std::string_view encoding, const Settings& settings) {
  const std::string name = to_lower(encoding);
  if (name == "gzip" || name == "x-gzip") {
    return parse_body(gunzip(body, settings.limits.request_bytes), "", settings);
  }
  if (!name.empty() && name != "identity") {
    fail("the Content-Encoding must be gzip or none, not {}", kiln::quoted(encoding));
  }
  Json request = Json::parse(body, "the request");
  if (!request.is_object()) {
    fail("the request must be a JSON object, not {}", request.brief());
  }
  return request;
}

std::string text_json(const std::string& text) {
  return Json::from_text(text).dump();
}

std::string_view name_of(VersionStatus::State state) {
  using enum VersionStatus::State;
  if (state == Loading || state == Unloading) {
    return state == Loading ? "LOADING" : "UNLOADING";
  }
  return state == Available ? "AVAILABLE" : "END";
}

}  // namespace

RestCall parse_path(std::string_view method, std::string_view path) {
  std::optional<RestCall> call = match_path(method, path);
  if (!call) {
    fail("Malformed request: {} {}", method, path);
  }
  return std::move(*call);
}

Work read_rest(const RestCall& call, std::string_view body, std::string_view encoding, Finder find,
               const Settings& settings) {
  std::shared_ptr<Servable> servable = find(call.model);
  const Json request = parse_body(body, encoding, settings);
  const Json key = request["signature_name"];
  if (request.has("signature_name") && !key.is_text()) {
    fail("\"signature_name\" must be text, not {}", key.brief());
  }
  const auto read = call.verb == "predict"    ? read_json_predict
                    : call.verb == "classify" ? read_json_classify
                                              : read_json_regress;
  return read(request, std::move(servable), key.is_text() ? key.text() : "", settings);
}

std::string metadata_json(const Servable& servable) {
  google::protobuf::util::JsonPrintOptions options;
  options.add_whitespace = true;
  options.always_print_primitive_fields = true;
  options.preserve_proto_field_names = true;
  std::string definitions;
  if (!MessageToJsonString(servable.signatures().definitions, &definitions, options).ok()) {
    refuse(Code::Internal, "the model's signatures have no form in JSON");
  }
  return fmt::format(R"({{"model_spec": {{"name": {}, "signature_name": "", "version": "{}"}},)"
                     "\n"
                     R"("metadata": {{"signature_def": {}}}}})"
                     "\n",
                     text_json(servable.name()), servable.version(), definitions);
}

std::string status_json(const Statuses& statuses) {
  std::vector<std::string> versions;
  for (const auto& [number, status] : statuses) {
    versions.push_back(fmt::format(R"({{"version": "{}", "state": "{}", )"
                                   R"("status": {{"error_code": "{}", "error_message": {}}}}})",
                                   number, name_of(status.state), serve::name_of(status.error.code),
                                   text_json(status.error.content)));
  }
  return fmt::format("{{\"model_version_status\": [\n {}\n]}}\n", fmt::join(versions, ",\n "));
}

std::string error_json(const std::string& message) {
  return fmt::format("{{\"error\": {}}}\n", text_json(message));
}

}  // namespace kiln::serve
