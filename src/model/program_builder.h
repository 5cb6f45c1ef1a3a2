#pragma once

#include <map>
#include <memory>
#include <optional>
#include <string>

#include "execute/program.h"
#include "import/common/source.h"
#include "kiln/options.h"
#include "model/cache.h"
#include "model/weight_pool.h"

namespace kiln {

/// Makes the programs of one model, through the cache. One thread may use it at a time.
class ProgramBuilder {
 public:
  /// The first two must outlive the builder.
  ProgramBuilder(const Source& source, const Options& options, std::shared_ptr<WeightPool> weights)
      : source_(source), options_(options), weights_(std::move(weights)) {}

  std::shared_ptr<const Program> build(const ImportOptions& request);

  /// The libraries that are in use or were adopted, by their keys in the cache, and the weights
  /// that they borrow, by their names.
  std::map<std::string, Bytes> compiled_code() const;

  /// Takes one of those from another process. It is used if this builder arrives at the same key,
  /// which covers the model, the options, the processor and the compiler.
  void adopt_code(const std::string& key, Bytes library) { adopted_[key] = std::move(library); }

  /// Covers all that decides the program for a request.
  CacheKey key_for(const ImportOptions& request);

 private:
  std::shared_ptr<const NativeLibrary> find_or_compile(const CacheKey& key,
                                                       const ImportOptions& request);
  /// Returns whether all of them were at hand.
  bool lend_weights(NativeLibrary& library, const Cache& cache);
  /// Covers all that the model's programs have in common.
  const CacheKey& model_key();

  const Source& source_;
  const Options& options_;
  std::shared_ptr<WeightPool> weights_;
  std::optional<CacheKey> model_key_;
  std::map<std::string, Bytes> adopted_;
  std::map<std::string, std::weak_ptr<const NativeLibrary>> in_use_;
};

}  // namespace kiln
