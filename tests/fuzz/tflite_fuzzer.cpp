// A TFLite file with its metadata, through to a verified graph.

#include "fuzzing.h"
#include "import/tflite/tflite_source.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace kiln::fuzzing;
  return read_or_refuse([&] {
    const kiln::Bytes bytes{.view = as_text(data, size)};
    const auto source = kiln::tflite::open_source(bytes, "model");
    kiln::tflite::read_metadata(bytes);
    import_and_verify(*source);
  });
}
