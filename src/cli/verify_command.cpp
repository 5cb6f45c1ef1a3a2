#include <fmt/core.h>

#include <algorithm>

#include "cli/commands.h"
#include "cli/job.h"
#include "cli/progress.h"
#include "cli/reports.h"
#include "cli/text.h"

namespace kiln::cli {

int verify_command(const Arguments& arguments) {
  Arguments adjusted = arguments;
  VerifyOptions checking{.tolerance = arguments.tolerance};
  if (!arguments.expect.empty()) {
    // The outputs decide which inputs there are to read.
    for (const NamedArray& array : checking.expected.emplace(read_npz(arguments.expect))) {
      if (arguments.options.outputs.empty()) {
        adjusted.options.outputs.push_back(array.name);
      }
    }
  }
  Job job = load_job(adjusted);
  seed_missing_inputs(job);
  checking.inputs = job.steps;
  const Verification result =
      with_progress("Verifying", [&] { return verify(job.model, checking); });
  std::ranges::for_each(result.notes, &print_note);

  if (arguments.json) {
    fmt::print("{}\n", to_json(result));
  } else {
    std::vector<std::vector<std::string>> rows;
    rows.reserve(result.outputs.size());
    for (const Comparison& output : result.outputs) {
      rows.push_back({output.agrees ? "ok" : "DIFFERS", output.name, output.type, output.detail});
    }
    print_table(rows, "<<<<", "");
    if (!result.agrees) {
      fmt::print("\n{}\n", result.explanation);
    }
  }
  return result.agrees ? kSuccess : kFailure;
}

}  // namespace kiln::cli
