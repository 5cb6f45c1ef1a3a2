#include "import/tensorflow/tensorflow_source.h"

#include <algorithm>
#include <set>

#include "import/common/interface.h"
#include "import/tensorflow/file/messages.h"
#include "import/tensorflow/flow/structure_table.h"
#include "import/tensorflow/ops/op_table.h"
#include "import/tensorflow/select/meta_graph.h"

namespace kiln::tf {
namespace {

/// A set of tags as the command line spells it.
template <typename Tags>
std::string tag_string(const Tags& tags) {
  std::string text;
  for (const std::string& tag : std::set<std::string>(tags.begin(), tags.end())) {
    text += (text.empty() ? "" : ",") + tag;
  }
  return text;
}

class TensorFlowSource final : public Source {
 public:
  explicit TensorFlowSource(ModelFile file) : file_(std::move(file)) {
    if (!file_.checkpoint_prefix.empty()) {
      checkpoint_ = std::make_unique<Checkpoint>(file_.checkpoint_prefix);
    }
    for (const proto::MetaGraphDef& definition : file_.model->meta_graphs()) {
      graphs_.emplace_back(file_, definition, checkpoint_.get());
      tags_.push_back(tag_string(definition.meta_info_def().tags()));
    }
  }

  Summary summarize(const Selection& selection) const override {
    return choose(selection).summarize(selection);
  }

  Graph import(const ImportOptions& options) const override {
    return choose(options.selection).import(options);
  }

  bool freezes_variables() const override { return checkpoint_ != nullptr; }

  std::vector<std::string_view> content() const override {
    std::vector<std::string_view> files;
    if (checkpoint_ != nullptr) {
      files = checkpoint_->content();
    }
    std::ranges::copy(file_.assets.content(), std::back_inserter(files));
    files.push_back(file_.content.view);
    return files;
  }

 private:
  const MetaGraph& choose(const Selection& selection) const {
    if (selection.tags.empty() && graphs_.size() == 1) {
      return graphs_[0];
    }
    const std::string wanted = selection.tags.empty() ? "serve" : tag_string(selection.tags);
    const auto found = std::ranges::find(tags_, wanted);
    if (found == tags_.end()) {
      std::vector<std::string> known = tags_;
      std::erase(known, "");
      fail_unknown_name("tag set", wanted, known);
    }
    return graphs_[found - tags_.begin()];
  }

  ModelFile file_;
  std::unique_ptr<Checkpoint> checkpoint_;
  std::vector<MetaGraph> graphs_;
  std::vector<std::string> tags_;
};

}  // namespace

std::unique_ptr<Source> open_model(const std::string& path) {
  return std::make_unique<TensorFlowSource>(read_model_file(path));
}

std::unique_ptr<Source> open_model(Bytes content, const std::string& name) {
  return std::make_unique<TensorFlowSource>(parse_model_file(std::move(content), name));
}

std::unique_ptr<Source> open_json_graph(const JsonGraph& graph, const std::string& name) {
  return std::make_unique<TensorFlowSource>(read_json_graph(graph, name));
}

std::vector<std::string> supported_ops() {
  std::set<std::string_view> ops;
  for (const OpRow& row : op_rows()) {
    ops.insert(row.op);
  }
  for (const StructureRow& row : structure_rows()) {
    ops.insert(row.op);
  }
  return {ops.begin(), ops.end()};
}

}  // namespace kiln::tf
