// The page that `kiln quantize --report` writes.

#include <fmt/core.h>

#include <algorithm>

#include "kiln/quantize.h"
#include "support/strings.h"

namespace kiln {
namespace {

constexpr const char* kOpening = R"(<!DOCTYPE html>
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
<title>{0}</title>
<style>
body {{ font: 15px/1.4 system-ui, sans-serif; max-width: 64rem; margin: 2rem auto; padding: 0 1rem; }}
table {{ border-collapse: collapse; margin-bottom: 1.5rem; }}
th, td {{ padding: 0.15rem 0.75rem 0.15rem 0; text-align: left; }}
thead th {{ border-bottom: 1px solid #888; }}
.number {{ text-align: right; font-variant-numeric: tabular-nums; white-space: nowrap; }}
.name {{ max-width: 22rem; overflow: hidden; text-overflow: ellipsis; white-space: nowrap; }}
rect {{ fill: #3274b5; }}
.wide rect {{ fill: #d9731a; }}
</style>
<h1>{0}</h1>
)";

std::string escaped(std::string_view text) {
  const bool is_valid = is_utf8(text);
  std::string result;
  for (const unsigned char letter : text) {
    if (letter < ' ' || (letter > '~' && !is_valid)) {
      result += "&#xFFFD;";
    } else if (std::string_view("&<>\"'").find(static_cast<char>(letter)) !=
               std::string_view::npos) {
      result += fmt::format("&#{};", letter);
    } else {
      result += static_cast<char>(letter);
    }
  }
  return result;
}

std::string percent(std::optional<double> share) {
  return fmt::format("<td class=number>{}", share ? fmt::format("{:.3g}%", 100 * *share) : "");
}

std::string name_cell(std::string_view name) {
  return fmt::format("<td class=name title=\"{0}\">{0}", escaped(name));
}

std::string summary(const QuantizeReport& report) {
  std::string text = fmt::format(
      "<p>Scheme {}, calibrated on {} samples and judged on {} others.\n"
      "<table><thead><tr><th><th class=number>Before<th class=number>After<tbody>\n"
      "<tr><th>Bytes<td class=number>{}<td class=number>{}\n"
      "<tr><th>Milliseconds for a run<td class=number>{:.3g}<td class=number>{:.3g}\n</table>\n"
      "<table><thead><tr><th>Output<th class=number>Error<th class=number>Same top class<tbody>\n",
      name_of(report.scheme), report.calibration_samples, report.judging_samples,
      report.bytes_before, report.bytes_after, 1e3 * report.seconds_before,
      1e3 * report.seconds_after);
  for (const QuantizedOutput& output : report.outputs) {
    text += fmt::format("<tr>{}{}{}\n", name_cell(output.name), percent(output.error),
                        percent(output.agreement));
  }
  return text + "</table>\n";
}

std::string chart(const std::vector<QuantizedLayer>& layers) {
  constexpr double kWidth = 240;
  double largest = 0;
  for (const QuantizedLayer& layer : layers) {
    largest = std::max(largest, layer.error.value_or(0));
  }
  std::string text =
      "<h2>Error by layer</h2>\n"
      "<p>An estimate of the outputs' root-mean-square error, as a share of their peaks, if only "
      "that "
      "layer were quantised. Orange layers were kept wide.\n"
      "<table><thead><tr><th>Layer<th>Op<th>Arithmetic<th>Weights<th "
      "class=number>Error<th><tbody>\n";
  for (const QuantizedLayer& layer : layers) {
    text += fmt::format(
        "<tr{}>{}<td>{}<td>{}{}<td>{}{}<td><svg width={} height=12><rect width={:.1f} height=12 "
        "/></svg>\n",
        layer.is_kept_wide ? " class=wide" : "", name_cell(layer.name), escaped(layer.op),
        escaped(layer.arithmetic), layer.is_kept_wide ? ", kept wide" : "", escaped(layer.weights),
        percent(layer.error), kWidth, largest > 0 ? kWidth * layer.error.value_or(0) / largest : 0);
  }
  return text + "</table>\n";
}

}  // namespace

std::string to_html(const QuantizeReport& report, std::string_view title) {
  return fmt::format(kOpening, escaped(title)) + summary(report) + chart(report.layers) +
         "</html>\n";
}

}  // namespace kiln
