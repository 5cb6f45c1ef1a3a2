#include "library/compile.h"

#include <algorithm>
#include <utility>

#include "kernels/program.h"
#include "library/arena_needs.h"
#include "library/c_source.h"
#include "library/data.h"
#include "library/firmware.h"
#include "library/header.h"
#include "library/javascript.h"
#include "library/machine_code.h"
#include "library/memory_limits.h"
#include "library/plan_within_budget.h"
#include "library/pool_weights.h"
#include "library/share_state.h"
#include "library/webassembly.h"
#include "loops/printer.h"
#include "plan/ir/timeline.h"
#include "plan/tile/alternatives.h"
#include "plan/tile/weight_layouts.h"
#include "support/error.h"
#include "target/cortex_m.h"
#include "target/find_target.h"

namespace kiln {
namespace {

/// Where size is favoured, targets with different vectors all pack weights in panels of one width.
std::optional<int> common_panel_bytes(const std::vector<Target>& targets,
                                      const LibraryOptions& options) {
  constexpr int kWidestVector = 64;
  const bool differ = targets.front().vector_bytes != targets.back().vector_bytes;
  return options.optimize_size && differ ? std::optional(kWidestVector) : std::nullopt;
}

Level plan_level(const std::vector<SignatureGraph>& signatures, const Target& target,
                 const LibraryOptions& options, std::optional<int> panel_bytes) {
  plan::WeightLayouts layouts(panel_bytes);
  const bool is_alone = signatures.size() == 1 && !panel_bytes;
  const auto plan_all = [&] {
    Level level;
    for (const auto& [key, graph] : signatures) {
      try {
        level.plans.push_back(
            plan_within_budget(graph, target, options, is_alone ? nullptr : &layouts));
        // A budget would mean nothing if tensors could go to the heap instead.
        if (options.no_heap || options.max_arena_bytes || is_microcontroller(target)) {
          require_bounded_memory(level.plans.back(), signatures);
        }
      } catch (const Error&) {
        rethrow_in_signature(key, signatures.size());
      }
    }
    return level;
  };
  if (Level level = plan_all(); !layouts.has_changed()) {
    return level;
  }
  layouts.packed().clear();
  return plan_all();
}

bool has_kernel(Level& level, FunctionRef<bool(const plan::Kernel&)> is_wanted) {
  bool is_found = false;
  for (plan::Plan& plan : level.plans) {
    plan::for_each_list(plan.steps, [&](plan::Steps& steps) {
      for (const plan::Step& step : steps) {
        const auto* kernel = std::get_if<plan::Kernel>(&step.action);
        is_found = is_found || (kernel != nullptr && is_wanted(*kernel));
      }
    });
  }
  return is_found;
}

/// A level asks only for the units that it uses. The system may refuse the tile registers, so a
/// level that uses them is followed by one that does not.
std::vector<Level> plan_levels(const std::vector<SignatureGraph>& signatures,
                               const std::vector<Target>& targets, const LibraryOptions& options) {
  std::vector<Level> levels;
  const auto add = [&](const Target& target) {
    const auto has_it = [&](const Level& level) {
      return level.target().features == target.features;
    };
    if (std::ranges::any_of(levels, has_it)) {
      return false;
    }
    Level& level = levels.emplace_back(
        plan_level(signatures, target, options, common_panel_bytes(targets, options)));
    if (!has_kernel(level, [](const auto& kernel) {
          return kernel.algorithm == plan::Algorithm::Staged;
        })) {
      std::ranges::for_each(level.plans, [&](plan::Plan& plan) { plan.target = target.plainer(); });
    }
    return has_kernel(level, [](const auto& kernel) { return kernel.tiling.multiply.tile > 1; });
  };
  for (const Target& target : targets) {
    if (add(target) && !options.is_granted) {
      add(target.plainer());
    }
  }
  return levels;
}

/// The interface may promise only what every level does.
void agree_on_updates(std::vector<Level>& levels) {
  std::vector<plan::Plan>& described = levels.front().plans;
  for (const Level& level : levels) {
    for (size_t i = 0; i < described.size(); ++i) {
      for (size_t output = 0; output < described[i].outputs.size(); ++output) {
        int& input = described[i].outputs[output].updated_input;
        input = input == level.plans[i].outputs[output].updated_input ? input : -1;
      }
    }
  }
}

/// A shared library stands for whatever the target loads.
std::vector<Target> targets_for(const LibraryOptions& options) {
  if (options.kind == LibraryKind::CSource) {
    return {portable_target()};
  }
  const bool wants_module = options.kind == LibraryKind::WebAssembly;
  std::vector<Target> targets =
      find_targets(wants_module && options.target == "host" ? "wasm32+relaxed" : options.target);
  if (wants_module && !is_webassembly(targets.front())) {
    fail("a .wasm file cannot hold code for the target '{}'\nhint: leave --target out",
         options.target);
  }
  // One plan serves both levels of a module.
  targets.resize(is_webassembly(targets.front()) ? 1 : targets.size());
  return targets;
}

Contents make_contents(const std::vector<SignatureGraph>& signatures,
                       const LibraryOptions& options) {
  Contents contents;
  for (const SignatureGraph& signature : signatures) {
    contents.keys.push_back(signature.key);
  }
  const std::vector<Target> targets = targets_for(options);
  if (options.tuning) {
    require_made_for(*options.tuning, targets);
  }
  contents.levels = plan_levels(signatures, targets, options);
  agree_on_updates(contents.levels);
  pool_weights(contents, options.borrows_weights);
  SessionMemory& memory = contents.memory;
  for (Level& level : contents.levels) {
    level.program = kernels::generate_program(
        level.plans, kWeightsStart, options.profile && !has_session_in_arena(level.target()),
        contents.messages);
    memory.scratch_bytes = std::max(memory.scratch_bytes, level.program.scratch_bytes);
    for (const plan::Plan& plan : level.plans) {
      expect(plan.state_bytes == contents.signatures()[0].state_bytes, "plans share their state");
      memory.arena_bytes = std::max(memory.arena_bytes, plan.arena_bytes);
      memory.slot_count = std::max(memory.slot_count, plan.slot_count);
    }
  }
  return contents;
}

std::string print_plans(const Contents& contents) {
  std::string text;
  for (const Level& level : contents.levels) {
    for (const plan::Plan& plan : level.plans) {
      text += (text.empty() ? "" : "\n") + to_string(plan);
    }
  }
  return text;
}

std::vector<LibraryPort> describe(const std::vector<plan::Port>& ports) {
  std::vector<LibraryPort> described;
  described.reserve(ports.size());
  for (const plan::Port& port : ports) {
    described.push_back({port.name, port.type.dtype, extents_of(port.type.shape)});
  }
  return described;
}

}  // namespace

CompiledLibrary compile_library(std::vector<SignatureGraph> signatures,
                                const LibraryOptions& options) {
  expect(to_identifier(options.prefix) == options.prefix, "the prefix is an identifier");
  share_state(signatures);
  const Contents contents = make_contents(signatures, options);
  const bool is_c = options.kind == LibraryKind::CSource;
  const Target& target = contents.levels[0].target();
  const bool is_module = is_webassembly(target);
  const ArenaNeeds arena = arena_needs(contents.memory, target);
  // Each plan fits, but in one arena one may have the most tensors and another the most scratch
  // memory.
  if (options.max_arena_bytes && arena.bytes > *options.max_arena_bytes) {
    fail("the signatures together need an arena of {} bytes, but the limit is {}", arena.bytes,
         *options.max_arena_bytes);
  }
  CompiledLibrary library{.header = is_module ? make_typescript_types(contents)
                                              : make_header(contents, options.prefix, arena),
                          .plan = print_plans(contents),
                          .lent_weights = contents.lent_weights,
                          .weight_bytes = contents.weight_bytes,
                          .arena_bytes = arena.bytes,
                          .inputs = describe(contents.signatures()[0].inputs),
                          .outputs = describe(contents.signatures()[0].outputs),
                          .variables = list_variables(contents)};
  for (const kernels::TimedKernel& timed : contents.levels[0].program.timed) {
    library.layers.push_back(
        {plan::layer_key(*timed.kernel), plan::alternatives_to(*timed.kernel, target)});
  }
  if (options.prints_loops) {
    for (const Level& level : contents.levels) {
      library.loops += to_string(level.program.module);
    }
  }
  if (is_c) {
    library.binary = Rope(library.header + make_c_source(contents, options.prefix));
  } else if (is_module) {
    make_webassembly(contents, library);
  } else if (is_microcontroller(target)) {
    make_firmware_library(contents, options, library);
  } else {
    require_addressable(contents);
    make_machine_code(contents, options, library);
  }
  return library;
}

std::string to_identifier(const std::string& name) {
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  std::string identifier = name;
  std::ranges::replace_if(
      identifier, [&](char c) { return !is_letter(c) && (c < '0' || c > '9'); }, '_');
  // A leading underscore is reserved by C. With these, exports would be the runtime's own symbols.
  const bool is_taken =
      identifier == "kiln" || identifier == "kiln_team" || identifier == "kiln_signature";
  const bool is_reserved = identifier.empty() || !is_letter(identifier[0]) || is_taken;
  return is_reserved ? "model" + std::string(identifier.empty() ? "" : "_") + identifier
                     : identifier;
}

}  // namespace kiln
