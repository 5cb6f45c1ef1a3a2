#pragma once

#include <memory>
#include <optional>

#include "driver/cache.h"
#include "driver/program.h"
#include "import/common/source.h"
#include "kiln/options.h"

namespace kiln {

/// Makes the programs of one model, through the cache. One thread may use it at a time.
class ProgramBuilder {
 public:
  /// Both must outlive the builder.
  ProgramBuilder(const Source& source, const Options& options)
      : source_(source), options_(options) {}

  std::shared_ptr<const Program> build(const ImportOptions& request);

 private:
  /// Covers all that the model's programs have in common.
  const CacheKey& model_key();

  const Source& source_;
  const Options& options_;
  std::optional<CacheKey> model_key_;
};

}  // namespace kiln
