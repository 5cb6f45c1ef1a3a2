#include <fmt/core.h>

#include "cli/commands.h"
#include "cli/job.h"
#include "cli/progress.h"
#include "kiln/convert.h"

namespace kiln::cli {

int convert_command(const Arguments& arguments) {
  const Model model = open_model(arguments, read_options(arguments));
  with_progress("Converting", [&] { convert(model, arguments.destination); });
  fmt::print("Wrote {}\n", arguments.destination);
  return kSuccess;
}

}  // namespace kiln::cli
