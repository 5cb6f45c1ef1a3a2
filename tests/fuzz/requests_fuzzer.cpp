// A request to the server, over REST or gRPC. Its first byte tells which. Nothing is compiled: each
// run gives its inputs back, so that the writers of answers meet every shape too.

#include "fuzzing.h"
#include "serve/protocol/grpc_methods.h"
#include "serve/protocol/rest_methods.h"

namespace {

using namespace kiln;
using namespace kiln::serve;

/// A SavedModel whose signatures give back what they take.
std::string model_text() {
  std::string nodes;
  std::string signatures;
  const auto entry = [](const char* side, const std::string& key, const std::string& type) {
    return fmt::format("{} {{ key: '{}' value {{ name: '{}:0' dtype: DT_{} }} }}", side, key, type,
                       type);
  };
  const auto add = [&](const std::string& key, const std::string& entries) {
    signatures += fmt::format("signature_def {{ key: '{}' value {{ {} }} }}", key, entries);
  };
  for (const std::string type :
       {"FLOAT", "HALF", "INT8", "UINT64", "BOOL", "STRING", "COMPLEX64"}) {
    nodes += fmt::format(
        "node {{ name: '{0}' op: 'Placeholder' attr {{ key: 'dtype' value {{ type: DT_{0} }} }} }}",
        type);
    add(type, entry("inputs", "x", type) + entry("outputs", "x", type));
  }
  add("serving_default", entry("inputs", "x", "FLOAT") + entry("inputs", "s_bytes", "STRING") +
                             entry("outputs", "x", "FLOAT") +
                             entry("outputs", "s_bytes", "STRING"));
  add("classify", entry("inputs", "inputs", "STRING") + entry("outputs", "classes", "STRING"));
  add("regress", entry("inputs", "inputs", "STRING") + entry("outputs", "outputs", "STRING"));
  return fmt::format("meta_graphs {{ graph_def {{ {} }} {} }}", nodes, signatures);
}

NamedArrays echo(const Run& run) {
  if (run.inputs.front().name != "inputs") {
    return run.inputs;
  }
  const Array column = run.inputs.front().array.reshaped({run.inputs.front().array.size(), 1});
  return {{"outputs", Array(DType::Float32, column.shape())}, {"classes", column}};
}

struct Fixture {
  Settings settings{.limits = {.request_bytes = 1 << 16}};
  std::string path = fuzzing::write_scratch_file("saved_model.pbtxt", model_text());
  std::shared_ptr<Servable> servable =
      std::make_shared<Servable>("m", 1, open_signatures(path, {}));
};

/// The lines are the method, the path and the encoding, and the rest is the body.
void ask_over_rest(std::string_view rest, Finder find, const Settings& settings) {
  std::array<std::string_view, 3> lines;
  for (std::string_view& line : lines) {
    line = rest.substr(0, rest.find('\n'));
    rest.remove_prefix(std::min(line.size() + 1, rest.size()));
  }
  const Work work = read_rest(parse_path(lines[0], lines[1]), rest, lines[2], find, settings);
  work.answer({echo(work.runs.front())});
}

void ask(char kind, std::string_view content, const Fixture& fixture) {
  const auto find = [&](const ModelChoice&) { return fixture.servable; };
  if (kind == 'r') {
    ask_over_rest(content, find, fixture.settings);
  } else if (kind == 'm') {
    answer_metadata(content, find);
  } else if (kind == 'c') {
    proto::ReloadRequest request;
    if (request.ParseFromArray(content.data(), static_cast<int>(content.size()))) {
      to_configuration(request.config());
    }
  } else {
    const Work work = grpc_methods()[static_cast<uint8_t>(kind) % grpc_methods().size()].read(
        content, find, fixture.settings);
    std::vector<NamedArrays> results;
    std::ranges::transform(work.runs, std::back_inserter(results), echo);
    work.answer(results);
  }
}

}  // namespace

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  static const Fixture kFixture;
  return size == 0 ? 0 : fuzzing::read_or_refuse([&] {
    try {
      ask(static_cast<char>(data[0]), fuzzing::as_text(data + 1, size - 1), kFixture);
    } catch (const Error&) {
      error_json(describe_failure().content);
      throw;
    }
  });
}
