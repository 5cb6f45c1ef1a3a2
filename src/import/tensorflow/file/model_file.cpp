#include "import/tensorflow/file/model_file.h"

#include <google/protobuf/io/tokenizer.h>
#include <google/protobuf/io/zero_copy_stream_impl_lite.h>
#include <google/protobuf/text_format.h>

#include <algorithm>
#include <climits>
#include <filesystem>

#include "import/common/companion_files.h"
#include "import/common/foreign_files.h"
#include "import/tensorflow/file/messages.h"
#include "support/ascii.h"
#include "support/limits.h"
#include "support/system/paths.h"

namespace kiln::tf {
namespace {

namespace fs = std::filesystem;

enum class Kind : uint8_t { GraphDef, MetaGraphDef, SavedModel };

std::string kind_name(Kind kind) {
  if (kind == Kind::GraphDef) {
    return "GraphDef";
  }
  return kind == Kind::MetaGraphDef ? "MetaGraphDef" : "SavedModel";
}

/// Empties `model` and returns the part of it that a message of this kind fills.
google::protobuf::Message& reset_for(Kind kind, proto::SavedModel& model) {
  model.Clear();
  if (kind == Kind::SavedModel) {
    return model;
  }
  proto::MetaGraphDef& meta_graph = *model.add_meta_graphs();
  if (kind == Kind::MetaGraphDef) {
    return meta_graph;
  }
  return *meta_graph.mutable_graph_def();
}

/// The kind of text message that `text` is, told from its first field.
std::optional<Kind> kind_of_text(std::string_view text) {
  constexpr std::string_view kSpace = " \t\r\n";
  while (!text.empty() && (text[0] == '#' || kSpace.find(text[0]) != std::string_view::npos)) {
    text.remove_prefix(std::min(text[0] == '#' ? text.find('\n') : 1, text.size()));
  }
  const std::string_view field = text.substr(0, text.find_first_of(" \t\r\n{<[:#"));
  if (field == "node" || field == "library" || field == "versions" || field == "version") {
    return Kind::GraphDef;
  }
  if (field == "meta_info_def" || field == "graph_def" || field == "signature_def") {
    return Kind::MetaGraphDef;
  }
  if (field == "saved_model_schema_version" || field == "meta_graphs") {
    return Kind::SavedModel;
  }
  return std::nullopt;
}

class FirstError : public google::protobuf::io::ErrorCollector {
 public:
  void AddError(int line, int column, const std::string& message) override {
    if (text.empty()) {
      text = fmt::format("line {}, column {}: {}", line + 1, column + 1, message);
    }
  }
  std::string text;
};

void parse_text(std::string_view text, Kind kind, proto::SavedModel& model,
                const std::string& name) {
  FirstError error;
  google::protobuf::TextFormat::Parser parser;
  parser.AllowUnknownField(true);
  parser.SetRecursionLimit(static_cast<int>(current_limits().nesting));
  parser.RecordErrorsTo(&error);
  google::protobuf::io::ArrayInputStream stream(text.data(), static_cast<int>(text.size()));
  if (!parser.Parse(&stream, &reset_for(kind, model))) {
    if (error.text.find("Message is too deep") != std::string::npos) {
      fail_past(&Limits::nesting, fmt::format("the nesting of messages in {}", name));
    }
    fail("{} is a text {}, but is truncated or damaged: {}", name, kind_name(kind), error.text);
  }
  if (!is_plausible(model)) {
    fail("{} is a text {}, but has no nodes, or one without a name or an op", name,
         kind_name(kind));
  }
}

/// Whether the bytes begin as a binary model does, whatever follows.
bool starts_like_model(std::string_view bytes) {
  if (bytes.starts_with("\x08\x01\x12")) {  // The schema version, then a MetaGraphDef.
    return true;
  }
  if (!bytes.starts_with('\n')) {  // A node, and after its length, its name.
    return false;
  }
  const auto is_last_of_length = [](unsigned char byte) { return byte < 0x80; };
  const auto* last = std::find_if(bytes.begin() + 1, bytes.end(), is_last_of_length);
  return bytes.end() - last > 1 && last[1] == '\n';
}

Kind parse_any_binary(std::string_view bytes, proto::SavedModel& model, const std::string& name) {
  for (const Kind kind : {Kind::GraphDef, Kind::SavedModel, Kind::MetaGraphDef}) {
    if (parse_binary(bytes, reset_for(kind, model)) && is_plausible(model)) {
      return kind;
    }
  }
  if (starts_like_model(bytes)) {
    fail("{} starts like a TensorFlow model, but is truncated or damaged", name);
  }
  fail("{} is not a model that Tensorkiln reads: {}", name, kExpectedModel);
}

std::optional<fs::path> saved_model_in(const fs::path& folder) {
  for (const char* name : {"saved_model.pb", "saved_model.pbtxt"}) {
    std::error_code ignored;
    if (fs::exists(folder / name, ignored)) {
      return folder / name;
    }
  }
  // A file system that ignores letter case may have changed it.
  std::error_code error;
  for (fs::directory_iterator entry(folder, error), end; entry != end; entry.increment(error)) {
    const std::string name = to_lower(entry->path().filename().string());
    if (name == "saved_model.pb" || name == "saved_model.pbtxt") {
      return entry->path();
    }
  }
  return std::nullopt;
}

/// The SavedModel in `folder`, or else in the subfolder with the highest number.
fs::path find_saved_model(const fs::path& folder) {
  if (const std::optional<fs::path> file = saved_model_in(folder)) {
    return *file;
  }
  std::optional<fs::path> newest;
  std::pair<size_t, std::string> highest;
  std::error_code error;
  for (fs::directory_iterator entry(folder, error); !error && entry != fs::directory_iterator();
       entry.increment(error)) {
    std::string digits = entry->path().filename();
    if (digits.find_first_not_of("0123456789") != std::string::npos) {
      continue;
    }
    digits.erase(0, digits.find_first_not_of('0'));
    const std::pair version(digits.size(), digits);
    if (const auto file = saved_model_in(entry->path()); file && (!newest || version > highest)) {
      newest = file;
      highest = version;
    }
  }
  if (newest) {
    return *newest;
  }
  if (error) {
    fail("cannot read the folder {}: {}", folder.string(), error.message());
  }
  if (fs::exists(folder / "checkpoint", error) || fs::exists(folder / "variables.index", error)) {
    fail(
        "{} holds a TensorFlow checkpoint, which has weights but no computation\n"
        "hint: restore it into its model and export that, with model.export(folder) or "
        "tf.saved_model.save(model, folder)",
        folder.string());
  }
  fail(
      "{} is a folder, but not a SavedModel: expected saved_model.pb or saved_model.pbtxt in it, "
      "or in a subfolder named by a version number; or the config.json of a Keras model, or the "
      "model.json of a TensorFlow.js one",
      folder.string());
}

void check_size(const std::string& name, uint64_t bytes) {
  if (bytes > INT_MAX) {
    fail("{} exceeds the limit of 2 GiB that protobuf sets for a TensorFlow graph", name);
  }
}

}  // namespace

bool is_plausible(const proto::SavedModel& model) {
  const auto is_node = [](const proto::NodeDef& node) {
    const auto is_printable = [](unsigned char letter) { return letter >= ' '; };
    return !node.name().empty() && !node.op().empty() &&
           std::ranges::all_of(node.op(), is_printable);
  };
  const auto has_nodes = [&](const proto::MetaGraphDef& meta_graph) {
    const auto& nodes = meta_graph.graph_def().node();
    return !nodes.empty() && std::all_of(nodes.begin(), nodes.end(), is_node);
  };
  return !model.meta_graphs().empty() &&
         std::all_of(model.meta_graphs().begin(), model.meta_graphs().end(), has_nodes);
}

ModelFile parse_model_file(Bytes content, const std::string& name) {
  refuse_foreign_file(name, content.view);
  check_size(name, content.view.size());
  constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";
  const std::string_view text =
      content.view.substr(content.view.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0);

  auto model = std::make_shared<proto::SavedModel>();
  std::string format;
  if (const std::optional<Kind> kind = kind_of_text(text)) {
    parse_text(text, *kind, *model, name);
    format = kind_name(*kind) + " (text)";
  } else {
    format = kind_name(parse_any_binary(content.view, *model, name));
  }
  return {name, std::move(format), std::move(content), std::move(model)};
}

ModelFile read_model_file(const std::string& path) {
  std::error_code ignored;
  fs::path file = path;
  if (fs::is_directory(file, ignored)) {
    file = find_saved_model(file);
    if (!fs::is_regular_file(file, ignored)) {
      fail("{} is not a plain file", file.string());
    }
  }
  // A large file of another kind is named for what it is, and not read.
  const auto check = [&](uint64_t bytes) {
    constexpr size_t kBytesThatTellAKind = 4096;
    if (bytes > INT_MAX) {
      refuse_foreign_file(file, read_start(file, kBytesThatTellAKind));
    }
    check_size(file, bytes);
  };
  ModelFile model = parse_model_file(read_file(file, check), file);
  if (model.format.starts_with(kind_name(Kind::SavedModel))) {
    model.checkpoint_prefix = file.parent_path() / "variables" / "variables";
  } else if (model.format.starts_with(kind_name(Kind::MetaGraphDef))) {
    model.checkpoint_prefix = fs::path(file).replace_extension();  // A Saver's PREFIX.meta.
  }
  if (!model.checkpoint_prefix.empty()) {
    CompanionFiles companions(file);
    for (const std::string& part : checkpoint_files(model.checkpoint_prefix)) {
      // A link that leads nowhere is reported as missing if it is needed.
      if (path_exists(part)) {
        companions.admit(part);
      }
    }
    model.assets = Assets(*model.model, companions);
  }
  return model;
}

}  // namespace kiln::tf
