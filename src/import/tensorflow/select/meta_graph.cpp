#include "import/tensorflow/select/meta_graph.h"

#include <algorithm>

#include "import/common/interface.h"
#include "import/tensorflow/file/messages.h"
#include "import/tensorflow/flow/importer.h"
#include "import/tensorflow/select/cutting_hint.h"
#include "import/tensorflow/select/first_values.h"
#include "import/tensorflow/select/selected_graph.h"
#include "reference/fold.h"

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

template <typename Entry>
std::map<std::string, Entry> respelled(const std::map<std::string, Entry>& entries,
                                       const SelectedGraph& selected) {
  std::map<std::string, Entry> renamed;
  for (const auto& [name, entry] : entries) {
    renamed.emplace(selected.input_name(name), entry);
  }
  return renamed;
}

}  // namespace

/// One call of `MetaGraph::import`.
class MetaGraph::Import {
 public:
  Import(const MetaGraph& owner, ImportOptions options)
      : owner_(owner),
        options_(std::move(options)),
        library_(owner.functions_),
        selected_(owner.definition_, owner.nodes_, library_, options_.selection),
        ops_(library_.count_ops(selected_.dataflow())) {
    options_.shapes = respelled(options_.shapes, selected_);
    options_.bindings = respelled(options_.bindings, selected_);
  }

  Graph run() {
    selected_.require_one_signature();
    const auto is_feedable = [](const DeclaredTensor& input) { return input.dtype.has_value(); };
    const bool needs_all =
        !may_skip_ops(ops_) || !std::ranges::all_of(selected_.summary().inputs, is_feedable);
    if (needs_all && !keeps_going(options_.trace)) {
      report_unsupported_ops();
    }
    library_.check_calls(selected_.dataflow());
    FirstValues first(owner_.definition_, owner_.nodes_, owner_.checkpoint_, owner_.file_.assets,
                      library_);
    const auto load = [&](const proto::NodeDef& variable) { return first.of(variable); };
    Variables variables(first.names(), load, options_.variables);
    for (std::exception_ptr first_failure;;) {
      try {
        Graph graph = build(variables, first);
        if (!variables.is_stale()) {
          return graph;
        }
      } catch (const UnsupportedOpNeeded& error) {
        report_unsupported_ops();
        fail("{}", error.what());
      } catch (const InternalError&) {
        throw;
      } catch (const NeedsInputValues&) {
        throw;
      } catch (const Error&) {
        first_failure = first_failure ? first_failure : std::current_exception();
        if (!ranks_.try_another()) {
          std::rethrow_exception(first_failure);
        }
      }
      variables.restart();
    }
  }

 private:
  void report_unsupported_ops() {
    if (!std::ranges::all_of(ops_, &OpUse::supported)) {
      require_supported(ops_, owner_.file_.name, cutting_hint(selected_, library_));
    }
  }

  Graph build(Variables& variables, FirstValues& first) {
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
    importer.set_assets(owner_.file_.assets);
    importer.ranks = &ranks_;
    first.build_prologue(importer);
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

  const MetaGraph& owner_;
  ImportOptions options_;
  FunctionLibrary library_;
  SelectedGraph selected_;
  std::vector<OpUse> ops_;
  RankGuesses ranks_{options_.ranks};
};

MetaGraph::MetaGraph(const ModelFile& file, const proto::MetaGraphDef& definition,
                     const Checkpoint* checkpoint)
    : file_(file),
      definition_(definition),
      checkpoint_(checkpoint),
      nodes_(definition.graph_def()),
      functions_(index_functions(definition.graph_def())) {}

Summary MetaGraph::summarize(const Selection& selection) const {
  FunctionLibrary library(functions_);
  const SelectedGraph selected(definition_, nodes_, library, selection);
  Summary summary = selected.summary();
  summary.format = file_.format;
  summary.ops = library.count_ops(selected.dataflow());
  return summary;
}

Graph MetaGraph::import(const ImportOptions& options) const {
  return Import(*this, options).run();
}

}  // namespace kiln::tf
