#include "model/wrapped_source.h"

#include "model/loaded_model.h"

namespace kiln {
namespace {

class SameRounding : public WrappedSource {
 public:
  explicit SameRounding(const Model& model)
      : WrappedSource(model), exact_(loaded(model).options().exact) {}

  Graph import(const ImportOptions& options) const override {
    ImportOptions changed = options;
    changed.exact = exact_;
    return WrappedSource::import(changed);
  }

 private:
  bool exact_;
};

}  // namespace

WrappedSource::WrappedSource(Model model)
    : model_(std::move(model)), source_(loaded(model_).source()) {}

Model with_source(const Model& model, std::shared_ptr<const Source> source, Options options) {
  return model_of(
      std::make_shared<LoadedModel>(loaded(model).path(), std::move(source), std::move(options)));
}

Model interpreted(const Model& model) {
  Options options = loaded(model).options();
  options.backend = Backend::Reference;
  options.runner.clear();
  options.dump_ir.clear();
  return with_source(model, std::make_shared<SameRounding>(model), std::move(options));
}

}  // namespace kiln
