#include "model/program_builder.h"

#include <algorithm>
#include <utility>

#include "execute/build_c.h"
#include "execute/remote_session.h"
#include "model/pipeline.h"
#include "support/error.h"
#include "support/strings.h"
#include "support/system/rope.h"
#include "support/system/shell.h"
#include "target/find_target.h"

namespace kiln {
namespace {

constexpr const char* kPrefix = "model";

void add_list(CacheKey& key, const std::vector<std::string>& list) {
  key.add(std::to_string(list.size()));
  for (const std::string& item : list) {
    key.add(item);
  }
}

void add_request(CacheKey& key, const ImportOptions& request) {
  key.add(request.selection.signature);
  add_list(key, request.selection.tags);
  add_list(key, request.selection.outputs);
  add_list(key, request.selection.fed);
  add_list(key, {request.variables.begin(), request.variables.end()});
  key.add(fmt::format("{} {}", request.exact, request.repeats_faults));
  key.add(fmt::format("{} {} {}", request.shapes.size(), request.bindings.size(),
                      request.ranks.size()));
  for (const auto& [number, rank] : request.ranks) {
    key.add(fmt::format("{} {}", number, rank));
  }
  for (const auto& [name, shape] : request.shapes) {
    std::vector<std::string> parts = {name};
    for (const Extent& extent : shape) {
      parts.push_back(fmt::format("{} {} {} {}", extent.size, extent.limit.value_or(-1),
                                  extent.may_be_empty, extent.name));
    }
    add_list(key, parts);
  }
  for (const auto& [name, value] : request.bindings) {
    key.add(name);
    key.add(value.type_string());
    for (const std::string_view part :
         value.dtype() == DType::String ? strings_of(value) : std::vector{bytes_of(value).view}) {
      key.add(part);
    }
  }
}

std::shared_ptr<NativeLibrary> load(const Cache::Entry& entry) {
  try {
    return NativeLibrary::from_file(entry.path, kPrefix);
  } catch (const Error&) {
    // Another process has dropped the entry, or its file system does not let code run.
    return NativeLibrary::from_memory(entry.content.view, kPrefix);
  }
}

std::shared_ptr<NativeLibrary> load(std::string_view library, const Options& options) {
  try {
    return NativeLibrary::from_memory(library, kPrefix);
  } catch (const Error& error) {
    if (options.target == Options().target) {
      throw;
    }
    fail(
        "this machine cannot run code for the target '{}' ({})\nhint: run it for the target host, "
        "or in a process of its own, as in --runner {}",
        options.target, error.what(), shell_word(usual_runner(options.target)));
  }
}

}  // namespace

std::shared_ptr<const Program> ProgramBuilder::build(const ImportOptions& request) {
  const auto import = [&] { return import_graph(source_, request, options_); };
  if (options_.backend == Backend::Reference) {
    return make_reference_program(import());
  }
  if (options_.backend == Backend::C) {
    const CompiledLibrary source = compile_graph(import(), LibraryKind::CSource, kPrefix, options_);
    return make_native_program(NativeLibrary::from_memory(build_c(source.binary.joined()), kPrefix),
                               source.variables);
  }
  require_way_to_run(options_.target, !options_.runner.empty());
  if (!options_.runner.empty()) {
    return make_remote_program(compile_graph(import(), LibraryKind::Shared, kPrefix, options_),
                               options_);
  }
  // Adopted code may date from before the first run of the session whose variables came with it.
  if (ImportOptions first = request; !first.variables.empty()) {
    first.variables.clear();
    if (adopted_.contains(key_for(first).text())) {
      std::shared_ptr<const Program> program = build(first);
      const auto is_kept = [&](const std::string& name) {
        return std::ranges::count(program->variables(), name, &Variable::name) > 0;
      };
      if (std::ranges::all_of(request.variables, is_kept)) {
        return program;
      }
    }
  }
  const CacheKey key = key_for(request);
  std::shared_ptr<const NativeLibrary> library = find_or_compile(key, request);
  std::erase_if(in_use_, [](const auto& entry) { return entry.second.expired(); });
  in_use_[key.text()] = library;
  return make_native_program(std::move(library));
}

std::map<std::string, Bytes> ProgramBuilder::compiled_code() const {
  std::map<std::string, Bytes> code = adopted_;
  for (const auto& [key, entry] : in_use_) {
    if (const std::shared_ptr<const NativeLibrary> library = entry.lock()) {
      code[key] = library->binary();
      const std::vector<std::string> names = library->borrowed_names();
      for (size_t i = 0; i < names.size(); ++i) {
        code[names[i]] = library->lent_weights()[i];
      }
    }
  }
  return code;
}

std::shared_ptr<const NativeLibrary> ProgramBuilder::find_or_compile(const CacheKey& key,
                                                                     const ImportOptions& request) {
  const Cache cache;
  // A source that shows no files would be taken for any other.
  const bool has_key = !source_.content().empty();
  std::shared_ptr<NativeLibrary> library;
  if (const auto adopted = adopted_.extract(key.text())) {
    library = load(adopted.mapped().view, options_);
  } else if (has_key && options_.dump_ir.empty()) {
    const std::optional<Cache::Entry> entry = cache.find(Cache::Kind::Library, key);
    library = entry ? load(*entry) : nullptr;
  }
  if (library && lend_weights(*library, cache)) {
    return library;
  }

  CompiledLibrary compiled = compile_to_load(import_graph(source_, request, options_), kPrefix,
                                             options_, /*borrows_weights=*/true);
  const std::string binary = compiled.binary.joined();
  library = load(binary, options_);
  uint64_t bytes = binary.size();
  for (const NamedArray& weights : compiled.lent_weights) {
    bytes += weights.array.byte_size();
  }
  const bool is_cached = has_key && cache.has_room_for(1 + compiled.lent_weights.size(), bytes);
  for (auto& [name, array] : compiled.lent_weights) {
    library->lend(
        weights_->add(name, bytes_of(std::exchange(array, {})), is_cached ? &cache : nullptr));
  }
  if (is_cached) {
    cache.store(Cache::Kind::Library, key, binary);
  }
  return library;
}

bool ProgramBuilder::lend_weights(NativeLibrary& library, const Cache& cache) {
  for (const std::string& name : library.borrowed_names()) {
    if (const auto adopted = adopted_.find(name); adopted != adopted_.end()) {
      adopted->second = weights_->add(name, adopted->second, nullptr);
    }
    std::optional<Bytes> weights = weights_->find(name, cache);
    if (!weights) {
      return false;
    }
    library.lend(std::move(*weights));
  }
  return true;
}

CacheKey ProgramBuilder::key_for(const ImportOptions& request) {
  CacheKey key = model_key();
  add_request(key, request);
  return key;
}

const CacheKey& ProgramBuilder::model_key() {
  if (!model_key_) {
    CacheKey key;
    key.add(describe_targets(options_.target));
    key.add(fmt::format("{} {} {} {}", options_.optimize == Optimize::Size, options_.profile,
                        options_.no_heap, options_.max_arena_bytes.value_or(-1)));
    add_list(key, options_.choices);
    add_list(key, {std::to_string(static_cast<int>(options_.precision)), options_.tuning});
    // Code that was compiled under raised limits must not let the model past lower ones.
    const auto& [model_bytes, tensor_bytes, nodes, call_depth, nesting] = options_.limits;
    key.add(fmt::format("{} {} {} {} {}", model_bytes, tensor_bytes, nodes, call_depth, nesting));
    for (const std::string_view file : source_.content()) {
      key.add(file);
    }
    return model_key_.emplace(std::move(key));
  }
  return *model_key_;
}

}  // namespace kiln
