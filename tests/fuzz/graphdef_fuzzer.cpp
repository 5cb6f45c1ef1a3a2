// A GraphDef or a MetaGraphDef, binary or text, through to a verified graph.

#include "fuzzing.h"
#include "import/tensorflow/tensorflow_source.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace kiln::fuzzing;
  return read_or_refuse(
      [&] { import_and_verify(*kiln::tf::open_model({.view = as_text(data, size)}, "model")); });
}
