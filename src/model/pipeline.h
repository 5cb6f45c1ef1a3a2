#pragma once

#include "import/common/source.h"
#include "kiln/options.h"
#include "library/compile.h"

namespace kiln {

// The compiler's stages, in order. Each writes its result to the folder `Options::dump_ir`.

/// File to verified graph. Its states have distinct names, by which the graphs of one file share
/// them.
Graph import_graph(const Source& source, const ImportOptions& request, const Options& options);

/// Graph to library, whose symbols start with `prefix`.
CompiledLibrary compile_graph(Graph graph, LibraryKind kind, const std::string& prefix,
                              const Options& options);

/// The same as a shared library, for this process alone to load. See LibraryOptions.
CompiledLibrary compile_to_load(Graph graph, const std::string& prefix, const Options& options,
                                bool borrows_weights = false);

/// The same for the graphs of several signatures, and for a file of this name.
CompiledLibrary compile_signatures(std::vector<SignatureGraph> signatures, LibraryKind kind,
                                   const std::string& prefix, const std::string& file_name,
                                   const Options& options);

}  // namespace kiln
