#include "tools/verify/interpreted.h"

#include "import/common/wrapped_source.h"
#include "model/loaded_model.h"

namespace kiln {
namespace {

class SameRounding : public WrappedSource {
 public:
  explicit SameRounding(const Model& model)
      : WrappedSource(loaded(model).shared_source()), exact_(loaded(model).options().exact) {}

  Graph import(const ImportOptions& options) const override {
    ImportOptions changed = options;
    changed.exact = exact_;
    return WrappedSource::import(changed);
  }

 private:
  bool exact_;
};

}  // namespace

Model interpreted(const Model& model) {
  Options options = loaded(model).options();
  options.backend = Backend::Reference;
  options.runner.clear();
  options.dump_ir.clear();
  return with_source(model, std::make_shared<SameRounding>(model), std::move(options));
}

}  // namespace kiln
