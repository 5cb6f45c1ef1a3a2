#pragma once

#include <string>

namespace kiln::tf {

/// Throws Error unless the files of the checkpoint at `prefix` are plain files, within the limit on
/// a model's bytes together, and in the folder of the graph's file.
///
/// Model hubs and build systems link every file of a model to a store elsewhere. So where the
/// graph's file is itself a link, the folder that it leads to counts too.
void check_checkpoint_files(const std::string& prefix, const std::string& graph_file);

}  // namespace kiln::tf
