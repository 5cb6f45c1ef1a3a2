// A GraphDef or a MetaGraphDef, binary or text, through to a verified graph.

#include "fuzzing.h"
#include "import/tensorflow/tensorflow_source.h"
#include "mutations.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace kiln::fuzzing;
  return read_or_refuse(
      [&] { import_and_verify(*kiln::tf::open_model({.view = as_text(data, size)}, "model")); });
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  using namespace kiln::fuzzing;
  return mutate(data, size, max_size, seed, [](std::string_view bytes, Random& random) {
    return mutate_message(bytes, "GraphDef", random);
  });
}
