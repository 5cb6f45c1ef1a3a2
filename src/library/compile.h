#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "graph/signature_graph.h"
#include "kiln/named_arrays.h"
#include "library/ports.h"
#include "library/tuning.h"
#include "support/system/rope.h"

namespace kiln {

enum class LibraryKind : uint8_t { Shared, Static, CSource, WebAssembly };

struct LibraryOptions {
  LibraryKind kind = LibraryKind::Shared;
  /// Starts every symbol. It must be a C identifier; see `to_identifier`.
  std::string prefix = "model";
  /// The name of its file, for a system that looks for one inside.
  std::string file_name = "libmodel.so";
  /// "host" or a CPU's name, or several with commas between them.
  std::string target = "host";
  /// Keep weights as they are stored and favour a small arena.
  bool optimize_size = false;
  /// Time each kernel; see NativeSession::profile.
  bool profile = false;
  /// Refuse a model that has tensors of unbounded size.
  bool no_heap = false;
  /// Refuse a model whose arena cannot be made this small.
  std::optional<int64_t> max_arena_bytes;
  /// Plan choices to force, for tests, each as "name=value". See plan/choices.h.
  std::vector<std::string> choices;
  /// Fill in `CompiledLibrary::loops`, which is large.
  bool prints_loops = false;
  bool allows_bfloat16 = false;
  /// It applies to the target that it was made for.
  std::optional<Tuning> tuning;
  /// Whether the library runs only where the target's registers are granted already, and so needs
  /// no level to fall back on.
  bool is_granted = false;
  /// Whether large weights stay outside the library, and whoever loads it lends them.
  bool borrows_weights = false;
};

struct CompiledLibrary {
  /// The content of the file.
  Rope binary;
  /// For a DLL, what programs link with.
  std::string import_library;
  /// Its C header, or for WebAssembly its TypeScript types.
  std::string header;
  /// The plans, printed.
  std::string plan;
  std::string loops;
  /// As in Contents.
  NamedArrays lent_weights;
  /// Zero for C source.
  int64_t code_bytes = 0;
  int64_t weight_bytes = 0;
  int64_t arena_bytes = 0;
  /// Those of the first signature.
  std::vector<LibraryPort> inputs;
  std::vector<LibraryPort> outputs;
  std::vector<Variable> variables;
  /// For each timed kernel of the first level.
  std::vector<TunableLayer> layers;
};

/// Plans, generates, compiles and links one signature or several, for each of the targets. The
/// graphs must be as `optimize` leaves them.
CompiledLibrary compile_library(std::vector<SignatureGraph> signatures,
                                const LibraryOptions& options);

/// `name` with whatever C does not allow in an identifier replaced.
std::string to_identifier(const std::string& name);

}  // namespace kiln
