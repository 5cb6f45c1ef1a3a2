#include "tools/quantize/file_model.h"

#include "emit/tflite/file/serialize.h"
#include "import/common/wrapped_source.h"
#include "import/tflite/tflite_source.h"
#include "model/loaded_model.h"

namespace kiln::quantizer {
namespace {

class FleetingSource : public WrappedSource {
 public:
  using WrappedSource::WrappedSource;
  std::vector<std::string_view> content() const override { return {}; }
};

}  // namespace

Model model_of_file(const emit_tflite::File& file, const Model& like, bool exact) {
  const Options& given = loaded(like).options();
  const Options options{.signature = file.signatures.empty() ? "" : file.signatures[0].key,
                        .exact = exact,
                        .threads = given.threads,
                        .limits = given.limits,
                        .seed = 1};
  std::shared_ptr<const Source> source =
      tflite::open_source(Bytes::from_string(emit_tflite::serialize(file)), loaded(like).path());
  return with_source(like, std::make_shared<FleetingSource>(std::move(source)), options);
}

}  // namespace kiln::quantizer
