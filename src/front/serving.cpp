#include "front/serving.h"

#include "import/common/wrapped_source.h"
#include "model/loaded_model.h"
#include "model/session_access.h"

namespace kiln {
namespace {

class AnyShapes final : public WrappedSource {
 public:
  using WrappedSource::WrappedSource;

  Summary summarize(const Selection& selection) const override {
    Summary summary = WrappedSource::summarize(selection);
    for (DeclaredTensor& input : summary.inputs) {
      input.shape.reset();
    }
    return summary;
  }

  Graph import(const ImportOptions& options) const override {
    ImportOptions changed = options;
    changed.overrides_shapes = true;
    return WrappedSource::import(changed);
  }

  std::vector<std::string_view> content() const override {
    std::vector<std::string_view> files = WrappedSource::content();
    files.emplace_back("overridden shapes");  // A cache must not lift another model's limits.
    return files;
  }
};

}  // namespace

Model with_any_shapes(const Model& model) {
  const LoadedModel& original = loaded(model);
  return with_source(model, std::make_shared<AnyShapes>(original.shared_source()),
                     original.options());
}

Session with_rules(Session session, SessionRules rules) {
  SessionAccess::set_rules(session, std::move(rules));
  return session;
}

void compile_for(const Model& model, const NamedArrays& inputs) {
  SessionAccess::compile_for(model, inputs);
}

}  // namespace kiln
