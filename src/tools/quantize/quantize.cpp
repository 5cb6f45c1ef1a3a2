#include "kiln/quantize.h"

#include <algorithm>
#include <chrono>

#include "emit/tflite/write_tflite.h"
#include "kiln/verify.h"
#include "model/loaded_model.h"
#include "support/error.h"
#include "support/limits.h"
#include "support/system/staged_file.h"
#include "tools/convert/to_tflite.h"
#include "tools/quantize/file_model.h"
#include "tools/quantize/judge.h"
#include "tools/quantize/meet_budget.h"
#include "tools/quantize/network/prepare.h"
#include "tools/quantize/sensitivity.h"
#include "tools/quantize/write/rewrite.h"

namespace kiln {
namespace quantizer {
namespace {

void check(const QuantizeOptions& options, Scheme scheme) {
  const auto require_samples = [&](bool is_needed, std::string_view what) {
    if (is_needed && !options.samples) {
      fail("{} needs samples\nhint: give some with --data", what);
    }
  };
  require_samples(has_integer_activations(scheme), fmt::format("the scheme {}", name_of(scheme)));
  require_samples(options.max_error.has_value(), "a bound on the error");
  require_samples(options.measures_layers, "a report on the layers");
  if (options.max_error && !(*options.max_error > 0 && *options.max_error < 1)) {
    fail("the bound on the error is {:g}%; expected more than 0% and less than 100%",
         100 * *options.max_error);
  }
  if ((options.has_integer_ports || options.widens_to_int16) && !has_integer_activations(scheme)) {
    fail("the scheme {} has no integer activations\nhint: use --scheme int8", name_of(scheme));
  }
}

/// The median of a few runs, after one that compiles.
double seconds_of(const Model& model, const NamedArrays& inputs) {
  using Clock = std::chrono::steady_clock;
  constexpr std::chrono::milliseconds kEnough(200);
  Session session(model);
  session.run_named(inputs);
  std::vector<double> times;
  for (const auto end = Clock::now() + kEnough; times.size() < 3 || Clock::now() < end;) {
    const auto start = Clock::now();
    session.run_named(inputs);
    times.push_back(std::chrono::duration<double>(Clock::now() - start).count());
  }
  std::ranges::sort(times);
  return times[times.size() / 2];
}

std::vector<QuantizedLayer> describe_layers(const Ingredients& known, const Recipe& start,
                                            const Recipe& recipe,
                                            const std::vector<double>& group_errors) {
  const Widths before = known.widths_of(start);
  const Widths after = known.widths_of(recipe);
  std::vector<QuantizedLayer> layers;
  for (size_t place = 0; place < known.network.steps().size(); ++place) {
    const Step& step = known.network.steps()[place];
    const int group = step.outputs.empty() ? -1 : known.groups.of_tensor[step.outputs[0]];
    if (step.role() == Role::Move || group < 0 || step.code() == Builtin::GATHER_ND) {
      continue;
    }
    QuantizedLayer& layer = layers.emplace_back(known.network.tensor(step.outputs[0]).name,
                                                emit_tflite::wire::EnumNameBuiltin(step.code()));
    layer.arithmetic =
        recipe.is_dynamic(place, after.steps[place])
            ? "dynamic"
            : std::array{"int8", "int16", "float32"}[static_cast<size_t>(after.steps[place])];
    if (step.role() == Role::Layer) {
      layer.weights = std::array{"int4", "int8", "float16",
                                 "float32"}[static_cast<size_t>(recipe.weights[place])];
    }
    layer.is_kept_wide = after.steps[place] != before.steps[place] ||
                         recipe.weights[place] != start.weights[place] ||
                         recipe.is_dynamic(place, after.steps[place]) !=
                             start.is_dynamic(place, before.steps[place]);
    if (!group_errors.empty()) {
      const int operand = start.is_dynamic(place, before.steps[place])
                              ? known.groups.of_tensor[step.inputs[0]]
                              : -1;
      const double of_values = before.groups[group] == Width::Int8 ? group_errors[group] : 0;
      layer.error = std::sqrt(of_values + (operand >= 0 ? group_errors[operand] : 0) +
                              estimate_weights(known, group_errors, step, start.weights[place]));
    }
  }
  return layers;
}

class Quantizer {
 public:
  Quantizer(const Model& model, const QuantizeOptions& options, Scheme scheme, File file)
      : model_(model),
        options_(options),
        network_(prepared(std::move(file))),
        groups_(find_groups(network_)),
        report_{scheme} {}

  File run() {
    read_samples();
    std::optional<File> file =
        attempt(has_integer_activations(report_.scheme) ? Equalizing::Clipping : Equalizing::None);
    if (!file) {
      file = attempt(Equalizing::Exact);
    }
    announce("Timing");
    const Model result = model_of_file(file.value(), model_);
    const NamedArrays inputs = samples_ ? samples_->inputs(0) : with_seeded_inputs(result);
    report_.seconds_before = seconds_of(model_, inputs);
    report_.seconds_after = seconds_of(result, inputs);
    return std::move(*file);
  }

  QuantizeReport& report() { return report_; }

 private:
  /// Nothing if the clipping alone, which no wide layer undoes, takes too much of the bound.
  std::optional<File> attempt(Equalizing equalizing) {
    Network network(network_.file());
    const Ingredients known(network, groups_, calibration_of(network, equalizing));
    announce("Rounding weights");
    const Recipe start = known.recipe_for(report_.scheme, options_.has_integer_ports);
    Recipe recipe = start;
    std::vector<double> group_errors;
    if (samples_) {
      Verdict verdict = judge(rewrite(known, recipe));
      const bool is_too_rough =
          options_.max_error && verdict.error_to_expect() > *options_.max_error;
      if (is_too_rough && equalizing == Equalizing::Clipping &&
          judge(network.file()).error_to_expect() > *options_.max_error / 2) {
        return std::nullopt;
      }
      if (is_too_rough || options_.measures_layers) {
        announce("Measuring each layer's error");
        group_errors = measure_groups(known, *samples_, model_);
      }
      if (is_too_rough) {
        announce("Choosing the layers to keep wide");
        recipe = meet_budget(
            known, group_errors, start, options_.widens_to_int16 ? Width::Int16 : Width::Float,
            *options_.max_error,
            [&](const Recipe& each) { return judge(rewrite(known, each)).error_to_expect(); });
        verdict = judge(rewrite(known, recipe));
      }
      report_.outputs = verdict.outputs();
    }
    report_.layers = describe_layers(known, start, recipe, group_errors);
    return rewrite(known, recipe);
  }

  void announce(std::string_view stage) const {
    if (options_.announce) {
      options_.announce(stage);
    }
  }

  void read_samples() {
    if (!options_.samples) {
      return;
    }
    announce("Reading samples");
    samples_.emplace(*options_.samples, model_, model_of_file(network_.file(), model_).info(),
                     network_.has_state());
    report_.calibration_samples = std::ssize(samples_->for_calibrating());
    report_.judging_samples = std::ssize(samples_->for_judging());
  }

  Calibration calibration_of(Network& network, Equalizing equalizing) const {
    if (!samples_ || report_.scheme == Scheme::Float16) {
      return {.spreads = std::vector<std::optional<Spread>>(groups_.all.size())};
    }
    announce("Calibrating");
    return calibrate(network, groups_, *samples_, model_, equalizing);
  }

  /// With the roundings and the faults of TFLite's own kernels.
  Verdict judge(const File& file) const {
    const Model candidate = model_of_file(file, model_, /*exact=*/true);
    Session session(candidate);
    return {session, candidate.info(), *samples_, samples_->for_judging()};
  }

  const Model& model_;
  const QuantizeOptions& options_;
  Network network_;
  Groups groups_;
  std::optional<SampleStore> samples_;
  QuantizeReport report_;
};

/// The model as it runs here, with random ops that repeat.
Model on_this_machine(const Model& model) {
  Options options = loaded(model).options();
  options.target = Options().target;
  options.runner.clear();
  options.backend = Backend::Native;
  options.seed = 1;
  options.signature = model.info().signature;
  options.more_signatures.clear();
  return with_source(model, loaded(model).shared_source(), std::move(options));
}

}  // namespace
}  // namespace quantizer

QuantizeReport quantize(const Model& model, const std::string& path,
                        const QuantizeOptions& options) {
  const Scheme scheme = options.scheme.value_or(options.samples ? Scheme::Int8 : Scheme::Dynamic);
  quantizer::check(options, scheme);
  loaded(model).require_not_overwritten_by(path);
  // This fails before the time is spent, and leaves any old file as it is.
  static_cast<void>(StagedFile(path, ""));

  Converted converted = to_tflite(model, quantizer::has_integer_activations(scheme));
  const LimitScope limits(loaded(model).options().limits);
  const Model local = quantizer::on_this_machine(model);
  quantizer::Quantizer work(local, options, scheme, std::move(converted.file));
  const std::string bytes = write_tflite(work.run(), converted.original);
  write_file(path, bytes);

  QuantizeReport& report = work.report();
  for (const std::string_view file : loaded(model).source().content()) {
    report.bytes_before += std::ssize(file);
  }
  report.bytes_after = std::ssize(bytes);
  report.notes = std::move(converted.notes);
  return std::move(report);
}

std::string_view name_of(Scheme scheme) {
  return std::array{"int8", "16x8", "dynamic", "float16", "int4"}[static_cast<size_t>(scheme)];
}

}  // namespace kiln
