#include "model/pipeline.h"

#include <set>

#include "graph/printer.h"
#include "graph/verifier.h"
#include "passes/optimize.h"
#include "support/array_pool.h"
#include "support/error.h"
#include "support/limits.h"
#include "support/system/file.h"
#include "support/system/paths.h"
#include "target/cortex_m.h"
#include "target/find_target.h"

namespace kiln {
namespace {

void dump(const Options& options, const std::string& file, FunctionRef<std::string()> print) {
  if (options.dump_ir.empty()) {
    return;
  }
  // The user has not named this file, and it may be an input.
  const std::string mark = "# Tensorkiln IR\n";
  const std::string path = options.dump_ir + "/" + file;
  if (is_regular_file(path) && read_start(path, mark.size()) != mark) {
    fail("dumping the IR would overwrite '{}', which holds something else; choose another folder",
         path);
  }
  make_folders(options.dump_ir);
  write_file(path, mark + print());
}

/// Variables belong to the model, but each signature draws its own random numbers. Names repeat
/// where a function was inlined twice.
void name_states(Graph& graph, const std::string& signature) {
  std::set<std::string> taken;
  for (State& state : graph.states) {
    const bool is_own = state.kind == StateKind::RandomCounter;
    const std::string name = is_own ? signature + ":" + state.name : state.name;
    state.name = taken.insert(name).second ? name : fmt::format("{}~{}", name, taken.size());
    taken.insert(state.name);
  }
}

/// Each signature has folded its own copy of the weights that they have in common.
void share_constants(Region& region, ArrayPool& pool) {
  for (const auto& node : region.nodes) {
    if (auto* constant = std::get_if<op::Constant>(&node->op)) {
      constant->value = pool.add(constant->value);
    }
    for (Region& inner : node->regions) {
      share_constants(inner, pool);
    }
  }
}

CompiledLibrary compile(std::vector<SignatureGraph> signatures, LibraryOptions wanted,
                        const Options& options) {
  const LimitScope limits(options.limits);
  for (ArrayPool pool; SignatureGraph & signature : signatures) {
    optimize(signature.graph);
    if (signatures.size() > 1) {
      share_constants(signature.graph.body, pool);
    }
  }
  dump(options, "2-optimized.txt", [&] {
    std::string text;
    for (const SignatureGraph& signature : signatures) {
      text += (text.empty() ? "" : "\n") + to_string(signature.graph);
    }
    return text;
  });
  wanted.target = options.target;
  wanted.optimize_size = options.optimize == Optimize::Default
                             ? wanted.kind == LibraryKind::CSource ||
                                   is_microcontroller(find_targets(options.target).front())
                             : options.optimize == Optimize::Size;
  wanted.profile = options.profile;
  wanted.no_heap = options.no_heap;
  wanted.max_arena_bytes = options.max_arena_bytes;
  wanted.choices = options.choices;
  wanted.prints_loops = !options.dump_ir.empty();
  wanted.allows_bfloat16 = options.precision == Precision::BFloat16;
  if (!options.tuning.empty()) {
    wanted.tuning = parse_tuning(options.tuning);
  }
  CompiledLibrary library = compile_library(std::move(signatures), wanted);
  dump(options, "3-plan.txt", [&] { return library.plan; });
  dump(options, "4-loops.txt", [&] { return library.loops; });
  return library;
}

std::vector<SignatureGraph> alone(Graph graph, const Options& options) {
  std::vector<SignatureGraph> signatures;
  signatures.push_back({options.signature, std::move(graph)});
  return signatures;
}

}  // namespace

Graph import_graph(const Source& source, const ImportOptions& request, const Options& options) {
  Graph graph = source.import(request);
  name_states(graph, request.selection.signature);
  dump(options, "1-imported.txt", [&] { return to_string(graph); });
  verify(graph);
  return graph;
}

CompiledLibrary compile_graph(Graph graph, LibraryKind kind, const std::string& prefix,
                              const Options& options) {
  return compile(alone(std::move(graph), options), {.kind = kind, .prefix = prefix}, options);
}

CompiledLibrary compile_to_load(Graph graph, const std::string& prefix, const Options& options,
                                bool borrows_weights) {
  // The target "host" has only the registers that this process was granted.
  return compile(alone(std::move(graph), options),
                 {.prefix = prefix,
                  .is_granted = options.target == Options().target,
                  .borrows_weights = borrows_weights},
                 options);
}

CompiledLibrary compile_signatures(std::vector<SignatureGraph> signatures, LibraryKind kind,
                                   const std::string& prefix, const std::string& file_name,
                                   const Options& options) {
  return compile(std::move(signatures), {.kind = kind, .prefix = prefix, .file_name = file_name},
                 options);
}

}  // namespace kiln
