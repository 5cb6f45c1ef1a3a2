#include <utility>

#include "cli/commands.h"
#include "cli/job.h"

namespace kiln::cli {

int serve_command(const Arguments& arguments) {
  serve::Settings settings = arguments.serving;
  settings.model = arguments.model;
  settings.threads = arguments.options.threads;
  // TensorFlow Serving's own flags have set these two.
  const Options own = std::exchange(settings.options, read_options(arguments));
  settings.options.threads = own.threads;
  if (own.precision != Options().precision) {
    settings.options.precision = own.precision;
  }
  serve::serve(settings);
  return kSuccess;
}

}  // namespace kiln::cli
