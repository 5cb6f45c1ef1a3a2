// A .npy file or a .npz archive.

#include "fuzzing.h"
#include "kiln/named_arrays.h"
#include "support/npy.h"

// NOLINTNEXTLINE(readability-identifier-naming): libFuzzer names it.
extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  using namespace kiln::fuzzing;
  return read_or_refuse([&] {
    const std::string_view content = as_text(data, size);
    if (kiln::is_npy(content)) {
      kiln::encode_npy(kiln::decode_npy({.view = content}, "array"));
      return;
    }
    for (const kiln::NamedArray& entry : kiln::read_npz(write_scratch_file("a.npz", content))) {
      kiln::encode_npy(entry.array);
    }
  });
}
