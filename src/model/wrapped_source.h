#pragma once

#include <memory>

#include "import/common/source.h"
#include "kiln/model.h"

namespace kiln {

/// Hands everything on to a model's source. A subclass changes what it imports.
class WrappedSource : public Source {
 public:
  explicit WrappedSource(Model model);

  Summary summarize(const Selection& selection) const override {
    return source_.summarize(selection);
  }
  Graph import(const ImportOptions& options) const override { return source_.import(options); }
  bool freezes_variables() const override { return source_.freezes_variables(); }
  std::vector<std::string_view> content() const override { return source_.content(); }

 private:
  Model model_;
  const Source& source_;
};

/// A model that goes by the same path, but has this source and these options.
Model with_source(const Model& model, std::shared_ptr<const Source> source, Options options);

/// The model under the interpreter. Unlike the reference backend, it imports quantised arithmetic
/// as the model's own options say, so that it rounds as the compiled code should.
Model interpreted(const Model& model);

}  // namespace kiln
