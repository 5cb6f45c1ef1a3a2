#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/job.h"
#include "cli/progress.h"
#include "cli/text.h"
#include "kiln/convert.h"

namespace kiln::cli {

int convert_command(const Arguments& arguments) {
  const Model model = open_model(arguments, read_options(arguments));
  ConvertReport report;
  with_progress("Converting", [&] { report = convert(model, arguments.destination); });
  for (const std::string& note : report.notes) {
    print_note(note);
  }
  fmt::print("Wrote {}\n", arguments.destination);
  return kSuccess;
}

}  // namespace kiln::cli
