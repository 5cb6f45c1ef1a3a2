// A TFLite file with its metadata, through to a verified graph.

#include "fuzzing.h"
#include "import/tflite/metadata.h"
#include "import/tflite/tflite_source.h"
#include "mutations.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace kiln::fuzzing;
  return read_or_refuse([&] {
    const kiln::Bytes bytes{.view = as_text(data, size)};
    const auto source = kiln::tflite::open_source(bytes, "model");
    kiln::tflite::read_metadata(bytes);
    import_and_verify(*source, std::hash<std::string_view>()(bytes.view) % 2 == 0);
  });
}

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it.
extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  using namespace kiln::fuzzing;
  return mutate(data, size, max_size, seed, [](std::string_view bytes, Random& random) {
    return std::optional(mutate_word(bytes, random));
  });
}
