#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/job.h"
#include "cli/progress.h"
#include "cli/reports.h"
#include "cli/text.h"

namespace kiln::cli {
namespace {

std::string percent(double share) {
  return fmt::format("{:.3g}%", 100 * share);
}

/// Lists the first few, and counts the rest.
void print_layers(const std::string& title, const std::vector<QuantizedLayer>& layers,
                  bool (*is_listed)(const QuantizedLayer&)) {
  constexpr int64_t kMostListed = 12;
  const int64_t count = std::ranges::count_if(layers, is_listed);
  std::vector<std::vector<std::string>> rows;
  for (const QuantizedLayer& layer : layers) {
    if (is_listed(layer) && std::ssize(rows) < kMostListed) {
      const std::string weights =
          layer.weights.empty() ? "" : fmt::format(", {} weights", layer.weights);
      rows.push_back({layer.op, layer.arithmetic + weights, quoted(layer.name)});
    }
  }
  if (count > 0) {
    fmt::print("{}: {} of {} layers\n", title, count, layers.size());
    print_table(rows, "<<<");
  }
  if (count > kMostListed) {
    fmt::print("  and {} more, which --json lists\n", count - kMostListed);
  }
}

void print_report(const QuantizeReport& report, const std::string& path) {
  fmt::print("Wrote {}, by the scheme {}\n", path, name_of(report.scheme));
  std::vector<std::vector<std::string>> rows{
      {"", "before", "after", ""},
      {"size", format_bytes(report.bytes_before), format_bytes(report.bytes_after),
       fmt::format("{:.2f} of it", static_cast<double>(report.bytes_after) /
                                       static_cast<double>(report.bytes_before))},
      {"time", format_seconds(report.seconds_before), format_seconds(report.seconds_after),
       fmt::format("{:.2f} times as fast here", report.seconds_before / report.seconds_after)}};
  for (const QuantizedOutput& output : report.outputs) {
    rows.push_back({"error of " + quoted(output.name), "0%", percent(output.error),
                    output.agreement
                        ? fmt::format("the same top class for {}", percent(*output.agreement))
                        : ""});
  }
  print_table(rows, "<>><");
  if (report.judging_samples > 0) {
    fmt::print("Calibrated on {} samples, and judged on {} others\n", report.calibration_samples,
               report.judging_samples);
  } else {
    fmt::print("The error was not measured; --data gives samples for that\n");
  }
  print_layers("Kept wide", report.layers,
               [](const QuantizedLayer& layer) { return layer.is_kept_wide; });
  if (report.scheme == Scheme::Int8 || report.scheme == Scheme::Int16x8) {
    print_layers("Left in float, for lack of an accurate integer kernel", report.layers,
                 [](const QuantizedLayer& layer) {
                   return !layer.is_kept_wide && layer.arithmetic == "float32";
                 });
  }
}

}  // namespace

int quantize_command(const Arguments& arguments) {
  const Model model = open_model(arguments, read_options(arguments));
  QuantizeOptions options = arguments.quantizing;
  for (const std::string& output : {arguments.destination, arguments.page}) {
    require_not_overwriting(output, arguments.samples);
  }
  if (!arguments.page.empty()) {
    require_not_overwriting(arguments.page, model);
    require_distinct_files(arguments.page, arguments.destination);
    const StagedFile uncommitted(arguments.page, "");
    options.measures_layers = true;
  }
  if (!arguments.samples.empty()) {
    options.samples = read_samples(arguments.samples, model, arguments.pixels, print_note);
  }
  std::optional<Progress> progress(std::in_place, "Converting");
  options.announce = [&](std::string_view stage) { progress.emplace(std::string(stage)); };
  const QuantizeReport report = quantize(model, arguments.destination, options);
  progress.reset();

  if (!arguments.page.empty()) {
    write_file(arguments.page, to_html(report, arguments.destination));
  }
  std::ranges::for_each(report.notes, print_note);
  if (arguments.json) {
    fmt::print("{}\n", to_json(report));
  } else {
    print_report(report, arguments.destination);
  }
  return kSuccess;
}

}  // namespace kiln::cli
