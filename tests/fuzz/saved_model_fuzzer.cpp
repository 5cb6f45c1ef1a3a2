// A SavedModel with its checkpoint, through to a verified graph. The input is the three files, with
// the separator of make_seeds.py between them.

#include <algorithm>

#include "fuzzing.h"
#include "import/tensorflow/tensorflow_source.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace kiln::fuzzing;
  constexpr std::string_view kSeparator = "<next file>";
  std::string_view rest = as_text(data, size);
  std::string path;
  for (const char* name :
       {"variables/variables.index", "variables/variables.data-00000-of-00001", "saved_model.pb"}) {
    const std::string_view content = rest.substr(0, rest.find(kSeparator));
    rest.remove_prefix(std::min(rest.size(), content.size() + kSeparator.size()));
    path = write_scratch_file(name, content);
  }
  return read_or_refuse([&] { import_and_verify(*kiln::tf::open_model(path)); });
}
