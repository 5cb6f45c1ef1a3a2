#include "import/tflite/tflite_source.h"

#include <algorithm>

#include "import/common/inlining.h"
#include "import/common/interface.h"
#include "import/tflite/file/model.h"
#include "import/tflite/flow/entry_point.h"
#include "import/tflite/flow/importer.h"
#include "reference/fold.h"
#include "support/system/shell.h"

namespace kiln::tflite {
namespace {

void refuse_edge_tpu_model(const std::vector<OpUse>& ops, const std::string& name) {
  constexpr std::string_view kOp = "edgetpu-custom-op";
  if (std::ranges::find(ops, kOp, &OpUse::op) != ops.end()) {
    fail(
        "{} is an Edge TPU model: its op {} holds code that only that chip runs\n"
        "hint: use the file that was given to the Edge TPU compiler, whose name lacks _edgetpu",
        name, kOp);
  }
}

void check_calls(const Model& model, const Part& part) {
  std::vector<Callable> callables;
  const auto add = [&](const Operator& source) {
    ++callables.back().nodes;
    std::ranges::copy(source.options.subgraphs, std::back_inserter(callables.back().callees));
  };
  for (const Subgraph& subgraph : model.subgraphs) {
    callables.push_back({fmt::format("subgraph {}", callables.size())});
    std::ranges::for_each(subgraph.operators, add);
  }
  callables.emplace_back();
  for (const int32_t position : part.operators) {
    add(model.subgraphs[part.subgraph].operators[position]);
  }
  check_inlining(callables, callables.size() - 1);
}

class TfliteSource : public Source {
 public:
  TfliteSource(Model model, std::string name, InputShapes shapes)
      : model_(std::move(model)), name_(std::move(name)), shapes_(shapes) {}

  Summary summarize(const Selection& selection) const override {
    // A model can be looked at without a choice of signature, but its tensors cannot be named.
    if (!selection.fed.empty() || !selection.outputs.empty()) {
      require_one_signature(selection);
    }
    EntryPoint entry = find_entry(selection);
    return {.format = "TFLite",
            .signatures = signature_keys(model_),
            .signature = std::move(entry.signature),
            .inputs = std::move(entry.inputs),
            .outputs = std::move(entry.outputs),
            .ops = count_ops(model_, entry.part),
            .recorded_order = std::move(entry.recorded_order)};
  }

  Graph import(const ImportOptions& options) const override {
    require_one_signature(options.selection);
    const EntryPoint entry = find_entry(options.selection);
    if (!keeps_going(options.trace)) {
      const std::vector<OpUse> ops = count_ops(model_, entry.part);
      refuse_edge_tpu_model(ops, name_);
      require_supported(ops, name_,
                        "ask for a tensor before them with --output, or feed the one after them");
    }
    check_calls(model_, entry.part);

    Graph graph;
    Builder builder(graph, reference::fold);
    InputMaker maker(builder, options);
    Items inputs;
    for (const DeclaredTensor& input : entry.inputs) {
      const Value value = maker.make(input);
      inputs.push_back(value ? Item(value) : Item());
    }
    Importer importer(model_, builder,
                      {.exact = options.exact,
                       .repeats_faults = options.repeats_faults,
                       .widens_weights = options.widens_weights});
    importer.trace_into(options.trace);
    const Items outputs = importer.import(entry.part, inputs);
    for (size_t i = 0; i < outputs.size(); ++i) {
      const std::string& name = entry.outputs[i].name;
      builder.output(name, to_tensor(outputs[i], fmt::format("the output '{}'", name)));
    }
    return graph;
  }

  std::vector<std::string_view> content() const override {
    if (shapes_ == InputShapes::Any) {
      return {model_.file.view, "any shapes"};  // A cache must not lift another model's limits.
    }
    return {model_.file.view};
  }

 private:
  EntryPoint find_entry(const Selection& selection) const {
    EntryPoint entry = resolve(model_, selection);
    if (shapes_ == InputShapes::Any) {
      for (DeclaredTensor& input : entry.inputs) {
        input.shape.reset();
      }
    }
    return entry;
  }

  void require_one_signature(const Selection& selection) const {
    if (!is_ambiguous(model_, selection)) {
      return;
    }
    std::string keys;
    for (const std::string& key : signature_keys(model_)) {
      keys += fmt::format("{}'{}'", keys.empty() ? "" : ", ", key);
    }
    fail("{} has several signatures: {}\nhint: choose one, as with --signature {}", name_, keys,
         shell_word(model_.signatures.front().key));
  }

  Model model_;
  std::string name_;
  InputShapes shapes_;
};

}  // namespace

std::unique_ptr<Source> open_source(Bytes bytes, std::string name, InputShapes shapes) {
  Model model;
  try {
    model = read_model(std::move(bytes));
  } catch (const Error& error) {
    fail("{} is a damaged TFLite file: {}", name, error.what());
  }
  return std::make_unique<TfliteSource>(std::move(model), std::move(name), shapes);
}

}  // namespace kiln::tflite
