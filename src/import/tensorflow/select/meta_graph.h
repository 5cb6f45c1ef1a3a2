#pragma once

#include "import/common/source.h"
#include "import/tensorflow/file/checkpoint.h"
#include "import/tensorflow/file/model_file.h"
#include "import/tensorflow/flow/node_index.h"

namespace kiln::tf {

namespace proto {
class MetaGraphDef;
}

/// One graph of a model, with its signatures and its checkpoint.
class MetaGraph {
 public:
  /// The arguments must outlive it. `checkpoint` is null if the model can have none.
  MetaGraph(const ModelFile& file, const proto::MetaGraphDef& definition,
            const Checkpoint* checkpoint);

  // As those of Source.
  Summary summarize(const Selection& selection) const;
  Graph import(const ImportOptions& options) const;

 private:
  class Import;

  const ModelFile& file_;
  const proto::MetaGraphDef& definition_;
  const Checkpoint* checkpoint_;
  NodeIndex nodes_;
  Functions functions_;
};

}  // namespace kiln::tf
