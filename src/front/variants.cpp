#include "front/variants.h"

#include "import/open/formats.h"
#include "import/tflite/tflite_source.h"
#include "model/limited_source.h"
#include "model/loaded_model.h"
#include "model/wrapped_source.h"
#include "support/error.h"

namespace kiln {

Model model_from_bytes(Bytes content, Options options) {
  const std::string name = "<bytes>";
  std::unique_ptr<Source> source =
      open_within(options.limits, [&] { return open_model(std::move(content), name); });
  return model_of(std::make_shared<LoadedModel>(name, std::move(source), std::move(options)));
}

Model with_outputs(const Model& model, std::vector<std::string> outputs) {
  const LoadedModel& original = loaded(model);
  Options options = original.options();
  options.outputs = std::move(outputs);
  const std::shared_ptr<const Source> source(original.shared_from_this(), &original.source());
  return with_source(model, source, std::move(options));
}

Model resizable(const Model& model) {
  const LoadedModel& original = loaded(model);
  Bytes file = first_file(model);
  if (!tflite::is_tflite(file.view)) {
    fail("{} is a {}, not a TFLite file", original.path(), model.info().format);
  }
  std::unique_ptr<Source> source = open_within(original.options().limits, [&] {
    return tflite::open_source(std::move(file), original.path(), tflite::InputShapes::Any);
  });
  return with_source(model, std::move(source), original.options());
}

Bytes first_file(const Model& model) {
  return {loaded(model).source().content().front(), loaded(model).shared_from_this()};
}

}  // namespace kiln
