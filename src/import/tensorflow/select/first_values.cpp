#include "import/tensorflow/select/first_values.h"

#include <algorithm>

#include "import/tensorflow/file/messages.h"
#include "import/tensorflow/flow/importer.h"
#include "import/tensorflow/flow/table_nodes.h"
#include "import/tensorflow/select/restored_table.h"
#include "reference/fold.h"
#include "reference/interpreter.h"
#include "support/integers.h"
#include "support/limits.h"

namespace kiln::tf {
namespace {

std::string_view init_op_name(const proto::MetaGraphDef& meta_graph) {
  constexpr std::string_view kSignature = "__saved_model_init_op";
  if (const auto* signature = find_entry(meta_graph.signature_def(), kSignature)) {
    if (const proto::TensorInfo* info = find_entry(signature->outputs(), kSignature)) {
      return info->name();
    }
  }
  for (const std::string_view key : {"saved_model_main_op", "legacy_init_op"}) {
    const auto* collection = find_entry(meta_graph.collection_def(), key);
    if (collection != nullptr && !collection->node_list().value().empty()) {
      return collection->node_list().value(0);
    }
  }
  // Whoever runs a bare graph with tables runs this first.
  return meta_graph.signature_def().empty() ? "init_all_tables" : "";
}

/// The value in the variable's own shape, if that is known and has as many elements.
Array reshaped_for(const SourceNode& variable, const Array& value) {
  const PartialShape shape = variable.shape("shape");
  const bool fits =
      shape && std::ranges::count(*shape, -1) == 0 && element_count(*shape) == value.size();
  return fits ? value.reshaped(*shape) : value;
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

void run_leniently(Importer& importer, const Dataflow& flow) {
  importer.is_lenient = true;
  importer.run(flow, {});
  importer.is_lenient = false;
}

}  // namespace

FirstValues::FirstValues(const proto::MetaGraphDef& meta_graph, const NodeIndex& nodes,
                         const Checkpoint* checkpoint, const Assets& assets,
                         FunctionLibrary& library)
    : meta_graph_(meta_graph),
      nodes_(nodes),
      checkpoint_(checkpoint),
      assets_(assets),
      library_(library),
      names_(nodes, meta_graph.has_object_graph_def()) {
  const std::optional<SourceTensor> init_op = nodes.find_tensor(init_op_name(meta_graph));
  if (!init_op) {
    return;
  }
  try {
    run_init_op(init_op->node);
  } catch (const InternalError&) {
    throw;
  } catch (const Error& error) {
    failure_ = error.what();
  } catch (const UnsupportedOpNeeded& error) {
    failure_ = error.what();
  }
}

void FirstValues::run_init_op(int node) {
  init_flow_ = prune(nodes_, library_.effects(), {}, {}, std::span(&node, 1));
  const auto has_effect = [](const FlowNode& step) { return step.effect != Effect::None; };
  if (std::ranges::none_of(init_flow_.nodes, has_effect)) {
    return;
  }
  library_.trim(init_flow_);
  library_.check_calls(init_flow_);
  const auto load = [&](const proto::NodeDef& variable) { return restored(variable); };
  Variables variables(names_, load);
  variables.runs_once = true;
  Graph graph;
  std::vector<VariableHandle> written;
  do {
    variables.restart();
    graph = {};
    Builder builder(graph, reference::fold);
    Importer importer(builder, library_, variables, nullptr);
    importer.set_assets(assets_);
    run_leniently(importer, init_flow_);
    written.clear();
    for (const VariableHandle variable : variables.written()) {
      const Value is_set = variables.is_initialized(builder, variable);
      if (is_set.constant() == nullptr || is_set.constant()->integer_at(0) != 0) {
        written.push_back(variable);
        builder.output("", is_set);
        builder.output("", variables.read(builder, variable));
      }
    }
  } while (variables.is_stale());
  obstacles_ = variables.spoiled();

  if (!written.empty() &&
      std::ranges::count(graph.states, StateKind::RandomSeed, &State::kind) > 0) {
    is_left_to_sessions_ = true;
    return;
  }
  const std::vector<Array> results = reference::Interpreter(graph).run({});
  for (size_t i = 0; i < written.size(); ++i) {
    if (results[2 * i].integer_at(0) != 0) {
      initialized_.emplace(node_of(written[i]), results[(2 * i) + 1]);
    }
  }
}

void FirstValues::build_prologue(Importer& importer) {
  if (!is_left_to_sessions_) {
    return;
  }
  Builder& b = importer.builder;
  b.set_name("init_op");
  const int has_run = b.add_state("init_op:has_run", Array(DType::Bool, {}));
  const auto run_once = [&] {
    run_leniently(importer, init_flow_);
    b.write_state(has_run, b.integer(DType::Bool, 1));
    return Items();
  };
  importer.build_if(b.read_state(has_run), [] { return Items(); }, run_once);
}

std::optional<Array> FirstValues::of(const proto::NodeDef& variable) {
  if (failure_) {
    fail("the model's init op cannot be run: {}", *failure_);
  }
  if (const auto obstacle = obstacles_.find(&variable); obstacle != obstacles_.end()) {
    fail("the {} '{}' depends on a part of the model's init op that cannot be run: {}",
         is_table(variable) ? "table" : "variable", variable.name(), obstacle->second);
  }
  const auto found = initialized_.find(&variable);
  return found != initialized_.end() ? found->second : restored(variable);
}

std::optional<Array> FirstValues::restored(const proto::NodeDef& variable) {
  if (checkpoint_ == nullptr) {
    return std::nullopt;
  }
  if (!origins_) {
    origins_ =
        find_variable_origins(meta_graph_, nodes_, library_.functions(), *checkpoint_, names_);
  }
  const VariableOrigin& origin = (*origins_)[&variable];
  if (origin.key.empty()) {
    return std::nullopt;
  }
  Array value = checkpoint_->read(origin.key, origin.block);
  // Entries may share their bytes, so the size of the files is no bound.
  if (restored_.insert(&variable).second) {
    restored_bytes_ += static_cast<int64_t>(value.byte_size());
  }
  if (restored_bytes_ > current_limits().model_bytes) {
    fail_past(&Limits::model_bytes, "the size of the model's variables");
  }
  if (is_table(variable)) {
    return restore_table(nodes_, variable, value, checkpoint_->read(origin.values_key));
  }
  if (origin.is_reshaped) {
    value = reshaped_for(SourceNode(variable), value);
  }
  check_restored(SourceNode(variable), value);
  return value;
}

}  // namespace kiln::tf
