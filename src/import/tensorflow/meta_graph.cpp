#include "import/tensorflow/meta_graph.h"

#include <algorithm>

#include "import/common/interface.h"
#include "import/tensorflow/importer.h"
#include "import/tensorflow/messages.h"
#include "import/tensorflow/selected_graph.h"
#include "import/tensorflow/variable_origins.h"
#include "reference/fold.h"
#include "reference/interpreter.h"
#include "support/integers.h"
#include "support/limits.h"

namespace kiln::tf {
namespace {

/// Whether some of the ops may turn out not to run, or their results not to be used.
bool may_skip_ops(const std::vector<OpUse>& ops) {
  return std::ranges::any_of(ops, [](const OpUse& use) {
    return use.op.ends_with("Merge") || use.op.ends_with("Switch") || use.op.ends_with("If") ||
           use.op.ends_with("Case") || use.op.ends_with("While") ||
           use.op.ends_with("PartitionedCall") || use.op == "Assert";
  });
}

/// Suggests feeding the output of the last unsupported node of the graph itself.
std::string cutting_hint(const Dataflow& flow, const std::vector<OpUse>& ops) {
  // Nodes are numbered from the outputs backwards.
  for (const FlowNode& node : flow.nodes) {
    const auto is_cause = [&](const OpUse& use) { return !use.supported && use.op == node.op; };
    if (!node.used_outputs.empty() && std::ranges::any_of(ops, is_cause)) {
      return fmt::format("feed the tensor after them instead, as in --input {}:{}=FILE.npy",
                         node.name, node.used_outputs[0]);
    }
  }
  return "";
}

template <typename Entry>
std::map<std::string, Entry> respelled(const std::map<std::string, Entry>& entries,
                                       const SelectedGraph& selected) {
  std::map<std::string, Entry> renamed;
  for (const auto& [name, entry] : entries) {
    renamed.emplace(selected.input_name(name), entry);
  }
  return renamed;
}

void check_restored(const SourceNode& variable, const Array& value) {
  const PartialShape shape = variable.shape("shape");
  const auto suits = [](int64_t declared, int64_t stored) {
    return declared < 0 || declared == stored;
  };
  // The oldest variables give an unknown shape as that of a scalar.
  const bool is_shape_right =
      !shape || shape->empty() || std::ranges::equal(*shape, value.shape(), suits);
  if (!is_shape_right || variable.dtype("dtype") != value.dtype()) {
    fail("the variable '{}' is {}{}, but the checkpoint holds {}", variable.name(),
         name_of(variable.dtype("dtype")), shape ? list_string(*shape) : "", value.type_string());
  }
}

}  // namespace

/// One call of `MetaGraph::import`.
class MetaGraph::Import {
 public:
  Import(const MetaGraph& owner, ImportOptions options)
      : owner_(owner),
        options_(std::move(options)),
        selected_(owner.definition_, owner.nodes_, owner.functions_, options_.selection),
        library_(owner.functions_),
        ops_(library_.count_ops(selected_.dataflow())) {
    options_.shapes = respelled(options_.shapes, selected_);
    options_.bindings = respelled(options_.bindings, selected_);
  }

  Graph run() {
    selected_.require_one_signature();
    const auto is_numeric = [](const DeclaredTensor& input) { return input.dtype.has_value(); };
    const bool needs_all =
        !may_skip_ops(ops_) || !std::ranges::all_of(selected_.summary().inputs, is_numeric);
    if (needs_all && !keeps_going(options_.trace)) {
      report_unsupported_ops();
    }
    library_.check_calls(selected_.dataflow());
    const auto load = [&](const proto::NodeDef& variable) { return initial_value(variable); };
    Variables variables(load, options_.variables);
    while (true) {
      try {
        Graph graph = build(variables);
        if (!variables.is_stale()) {
          return graph;
        }
      } catch (const UnsupportedOpNeeded&) {
        report_unsupported_ops();
        fail("a variable's initialiser uses an operation that Tensorkiln does not support");
      }
      variables.restart();
    }
  }

 private:
  void report_unsupported_ops() const {
    require_supported(ops_, owner_.file_.name, cutting_hint(selected_.dataflow(), ops_));
  }

  Graph build(Variables& variables) {
    Graph graph;
    Builder builder(graph, reference::fold);
    InputMaker inputs(builder, options_);
    const Summary& summary = selected_.summary();
    Items arguments(selected_.dataflow().argument_count);
    for (size_t i = 0; i < summary.inputs.size(); ++i) {
      if (const Value input = inputs.make(summary.inputs[i])) {
        arguments[selected_.argument_of(i)] = input;
      }
    }
    Importer importer(builder, library_, variables, owner_.file_.model);
    importer.trace = options_.trace;
    if (importer.trace != nullptr) {
      importer.trace->start(graph);
    }
    const Items results = importer.run(selected_.dataflow(), arguments);
    for (size_t i = 0; i < results.size(); ++i) {
      const std::string& name = summary.outputs[i].name;
      builder.output(name, to_tensor(results[i], fmt::format("the output '{}'", name)));
    }
    return graph;
  }

  std::optional<Array> initial_value(const proto::NodeDef& variable, bool may_initialize = true) {
    if (owner_.checkpoint_ == nullptr) {
      return std::nullopt;
    }
    if (!origins_) {
      origins_ = find_variable_origins(owner_.definition_, owner_.nodes_, owner_.functions_,
                                       *owner_.checkpoint_);
    }
    const VariableOrigin& origin = (*origins_)[&variable];
    if (origin.initializer && may_initialize) {
      return evaluate(*origin.initializer);
    }
    if (origin.key.empty()) {
      return std::nullopt;
    }
    Array value = owner_.checkpoint_->read(origin.key, origin.block);
    // Entries may share their bytes, so the size of the files is no bound.
    if (restored_.insert(&variable).second) {
      restored_bytes_ += static_cast<int64_t>(value.byte_size());
    }
    if (restored_bytes_ > current_limits().model_bytes) {
      fail_past(&Limits::model_bytes, "the size of the model's variables");
    }
    check_restored(SourceNode(variable), value);
    return value;
  }

  /// Computes a tensor that needs no input, with the variables as they are restored.
  Array evaluate(SourceTensor tensor) {
    const auto load = [&](const proto::NodeDef& variable) {
      return initial_value(variable, false);
    };
    Variables variables(load);
    Graph graph;
    Builder builder(graph, reference::fold);
    const Dataflow flow = prune(owner_.nodes_, {}, std::span(&tensor, 1));
    const Items results = Importer(builder, library_, variables, nullptr).run(flow, {});
    builder.output("", to_tensor(results[0], "a variable's initial value"));
    return reference::Interpreter(graph).run({})[0];
  }

  const MetaGraph& owner_;
  ImportOptions options_;
  SelectedGraph selected_;
  FunctionLibrary library_;
  std::vector<OpUse> ops_;
  std::optional<VariableOrigins> origins_;
  std::set<const proto::NodeDef*> restored_;
  int64_t restored_bytes_ = 0;
};

MetaGraph::MetaGraph(const ModelFile& file, const proto::MetaGraphDef& definition,
                     const Checkpoint* checkpoint)
    : file_(file),
      definition_(definition),
      checkpoint_(checkpoint),
      nodes_(definition.graph_def()),
      functions_(index_functions(definition.graph_def())) {}

Summary MetaGraph::summarize(const Selection& selection) const {
  const SelectedGraph selected(definition_, nodes_, functions_, selection);
  Summary summary = selected.summary();
  summary.format = file_.format;
  summary.ops = FunctionLibrary(functions_).count_ops(selected.dataflow());
  return summary;
}

Graph MetaGraph::import(const ImportOptions& options) const {
  return Import(*this, options).run();
}

}  // namespace kiln::tf
