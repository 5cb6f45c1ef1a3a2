#include "kiln/verify.h"

#include <algorithm>
#include <cmath>

#include "kiln/session.h"
#include "model/loaded_model.h"
#include "model/session_access.h"
#include "support/error.h"
#include "support/spelling.h"
#include "tools/verify/compare.h"
#include "tools/verify/divergence.h"
#include "tools/verify/interpreted.h"

namespace kiln {
namespace {

using Arrays = std::vector<Array>;

/// The model cut at the tensors that are fed and expected.
Model cut_for(const Model& model, const VerifyOptions& checking) {
  Options options = loaded(model).options();
  // All the sessions that are compared must draw the same random numbers.
  options.seed = options.seed.value_or(1);
  if (!checking.inputs.empty()) {
    std::ranges::copy(names_of(checking.inputs.front()), std::back_inserter(options.inputs));
  }
  if (checking.expected && options.outputs.empty()) {
    options.outputs = names_of(*checking.expected);
  }
  return with_source(model, loaded(model).shared_source(), std::move(options));
}

/// The inputs of each run, in the model's order.
std::vector<Arrays> arrange_inputs(const Model& model, const std::vector<NamedArrays>& given) {
  std::vector<Arrays> runs(std::max<size_t>(given.size(), 1));
  for (size_t run = 0; run < runs.size(); ++run) {
    const NamedArrays arrays =
        with_seeded_inputs(model, given.empty() ? NamedArrays() : given[run], run + 1);
    const std::vector<std::string> names = names_of(arrays);
    const std::shared_ptr<const Cut> cut = loaded(model).cut_at(names);
    if (names_of(cut->info.inputs) != names_of(model.info().inputs)) {
      fail("run {} feeds other tensors than the first; all must feed the same", run + 1);
    }
    for (const std::optional<size_t> place : match_inputs(model.info(), names)) {
      runs[run].push_back(arrays.at(place.value_or(names.size())).array);
    }
  }
  return runs;
}

Arrays arrange_expected(const Model& model, const NamedArrays& expected) {
  const std::vector<std::string> names = names_of(expected);
  Arrays arrays;
  for (const TensorInfo& output : model.info().outputs) {
    const std::optional<size_t> index = find_tensor(names, output.name);
    if (!index) {
      fail("the expected results have no array for the output '{}'{}", output.name,
           did_you_mean(output.name, names));
    }
    arrays.push_back(expected[*index].array);
  }
  return arrays;
}

class Verifier {
 public:
  Verifier(const Model& model, const VerifyOptions& checking)
      : model_(cut_for(model, checking)),
        options_(loaded(model_).options()),
        allowance_{checking.tolerance, options_.exact || options_.backend == Backend::Reference},
        runs_(arrange_inputs(model_, checking.inputs)) {}

  Verification against_reference() {
    Session session(model_);
    Session reference(interpreted(model_));
    for (size_t run = 0; run < runs_.size() && result_.agrees; ++run) {
      const Arrays results = SessionAccess::run_arranged(session, runs_[run]);
      compare_outputs(results, SessionAccess::run_arranged(reference, runs_[run]));
      if (!result_.agrees) {
        runs_.resize(run + 1);
      }
    }
    result_.notes = session.take_notes();
    if (!result_.agrees) {
      start_explanation("the reference interpreter's");
      blame_compiled_code();
    }
    return result_;
  }

  Verification against(const NamedArrays& expected) {
    const Arrays wanted = arrange_expected(model_, expected);
    Session session(model_);
    const Arrays results = last_results(session);
    compare_outputs(results, wanted);
    result_.notes = session.take_notes();
    if (result_.agrees) {
      return result_;
    }
    start_explanation("the expected ones");
    if (options_.backend == Backend::Reference || interpreter_gives(results)) {
      blame_first_output();
    } else {
      blame_compiled_code();
    }
    return result_;
  }

 private:
  Arrays last_results(Session& session) const {
    Arrays results;
    for (const Arrays& inputs : runs_) {
      results = SessionAccess::run_arranged(session, inputs);
    }
    return results;
  }

  std::vector<Comparison> compare_all(const Arrays& results, const Arrays& wanted) const {
    std::vector<Comparison> comparisons;
    for (size_t i = 0; i < results.size(); ++i) {
      const TensorInfo& output = model_.info().outputs.at(i);
      comparisons.push_back(
          compare(output.name, results[i], wanted[i], output.quantization.has_value(), allowance_));
    }
    return comparisons;
  }

  void compare_outputs(const Arrays& results, const Arrays& wanted) {
    result_.outputs = compare_all(results, wanted);
    result_.agrees = std::ranges::all_of(result_.outputs, &Comparison::agrees);
  }

  bool interpreter_gives(const Arrays& results) const {
    Session reference(interpreted(model_));
    return std::ranges::all_of(compare_all(results, last_results(reference)), &Comparison::agrees);
  }

  void start_explanation(std::string_view standard) {
    result_.explanation =
        fmt::format("{} of {} outputs differ from {}",
                    std::ranges::count(result_.outputs, false, &Comparison::agrees),
                    result_.outputs.size(), standard);
  }

  void blame(Divergence divergence, std::string_view lead) {
    const Comparison& tensor = divergence.tensor;
    result_.explanation +=
        fmt::format("\n{} '{}' ({}){}\n  {} {}: {}", lead, divergence.node, divergence.op,
                    runs_.size() > 1 ? fmt::format(", in run {}", divergence.run + 1) : "",
                    tensor.name, tensor.type, tensor.detail);
    result_.divergence = std::move(divergence);
  }

  void blame_compiled_code() {
    if (options_.precision == Precision::BFloat16) {
      result_.explanation +=
          "\nhint: bfloat16 keeps about three digits; allow for that, as with --tolerance 0.05";
      return;
    }
    std::optional<Departure> departure;
    try {
      departure = find_departure(model_, runs_, allowance_.tolerance);
    } catch (const Error& error) {
      result_.explanation += fmt::format("\ncannot look at the inner tensors: {}", error.what());
      return;
    }
    if (!departure) {
      result_.explanation += "\nno node diverges when its result is asked for";
      return;
    }
    blame(std::move(departure->divergence), "the first node that diverges is");
    if (departure->needs_fusion) {
      result_.explanation += "\nit does so only when fused with the nodes before it";
    }
  }

  /// For results that the model does give, as it was imported.
  void blame_first_output() {
    if (std::optional<Divergence> first =
            first_wrong_output(model_, runs_.front(), result_.outputs)) {
      first->run = static_cast<int>(runs_.size()) - 1;
      blame(std::move(*first), "the first of them comes from the node");
    }
    if (options_.backend != Backend::Reference) {
      result_.explanation +=
          "\nthe reference interpreter gives the same, so code generation is not the cause";
    }
    const auto is_quantized = [](const TensorInfo& output) {
      return output.quantization.has_value();
    };
    result_.explanation +=
        !allowance_.exact && std::ranges::any_of(model_.info().outputs, is_quantized)
            ? "\nhint: --exact rounds as TFLite 2.19's reference kernels do"
            : "\nhint: expect inner tensors too, to find where the difference starts";
  }

  Model model_;
  const Options& options_;
  Allowance allowance_;
  std::vector<Arrays> runs_;
  Verification result_;
};

}  // namespace

Verification verify(const Model& model, const VerifyOptions& options) {
  if (std::isnan(options.tolerance) || options.tolerance < 0) {
    fail("the tolerance must be a number from 0 up, not {}", options.tolerance);
  }
  if (options.expected && options.expected->empty()) {
    fail("the expected results hold no arrays; give one for each output to check");
  }
  if (!options.expected && loaded(model).options().backend == Backend::Reference) {
    fail("the reference backend can only be checked against expected results, as with --expect");
  }
  Verifier verifier(model, options);
  return options.expected ? verifier.against(*options.expected) : verifier.against_reference();
}

}  // namespace kiln
