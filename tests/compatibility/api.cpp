// A program that uses all of include/kiln. It must build and pass unchanged with every later
// release.

#include <algorithm>
#include <array>
#include <concepts>
#include <cstdio>
#include <span>
#include <utility>

#include "kiln/kiln.h"

namespace {

using namespace kiln;
using std::optional;
using std::string;
using std::vector;
using Names = vector<string>;
using Extents = vector<int64_t>;

/// Compiles only if the expression has this type.
template <typename Type>
void is(const std::same_as<Type> auto& /*value*/) {}

/// Whether the enumerators count up from zero in this order.
constexpr bool are_numbered(auto... values) {
  int next = 0;
  return ((static_cast<int>(values) == next++) && ...);
}

static_assert(are_numbered(DType::Bool, DType::Int8, DType::Int16, DType::Int32, DType::Int64,
                           DType::UInt8, DType::UInt16, DType::UInt32, DType::UInt64,
                           DType::Float16, DType::BFloat16, DType::Float32, DType::Float64,
                           DType::Complex64));
static_assert(are_numbered(Backend::Native, Backend::Reference, Backend::C));
static_assert(are_numbered(Optimize::Default, Optimize::Speed, Optimize::Size));
static_assert(is_signed_integer(DType::Int8) && is_unsigned_integer(DType::UInt8) &&
              is_integer(DType::UInt64) && is_float(DType::BFloat16));
static_assert(Dimension::kOpen == -1);
static_assert(std::derived_from<InternalError, Error> &&
              std::derived_from<Error, std::runtime_error>);
static_assert(std::copyable<Model> && std::movable<Session> && std::regular<Array> &&
              std::regular<Quantization>);
static_assert(std::same_as<NamedArrays, vector<NamedArray>>);

int failures = 0;

void check(bool holds, const char* what) {
  if (!holds) {
    std::printf("changed: %s\n", what);
    ++failures;
  }
}

/// The aggregate starts with members of these types, in this order.
template <typename Struct, typename... Types>
void members(const char* name, std::type_identity_t<Types Struct::*>... member) {
  const Struct empty{};
  const Struct copy{empty.*member...};
  const std::array<const void*, sizeof...(member)> places{&(copy.*member)...};
  check(std::ranges::is_sorted(places), name);
}

void check_aggregates() {
  members<CacheUsage, string, bool, uint64_t, uint64_t, uint64_t>(
      "CacheUsage", &CacheUsage::folder, &CacheUsage::enabled, &CacheUsage::entries,
      &CacheUsage::bytes, &CacheUsage::limit_bytes);
  members<Quantization, vector<float>, Extents, int>(
      "Quantization", &Quantization::scales, &Quantization::zero_points, &Quantization::axis);
  members<TensorInfo, string, optional<DType>, optional<Extents>, optional<Quantization>>(
      "TensorInfo", &TensorInfo::name, &TensorInfo::dtype, &TensorInfo::shape,
      &TensorInfo::quantization);
  members<OpInfo, string, bool, Names>("OpInfo", &OpInfo::name, &OpInfo::supported, &OpInfo::nodes);
  members<ModelInfo, string, Names, string, vector<TensorInfo>, vector<TensorInfo>, vector<OpInfo>>(
      "ModelInfo", &ModelInfo::format, &ModelInfo::signatures, &ModelInfo::signature,
      &ModelInfo::inputs, &ModelInfo::outputs, &ModelInfo::ops);
  members<Analysis, vector<TensorInfo>, int64_t, optional<int64_t>, bool>(
      "Analysis", &Analysis::outputs, &Analysis::parameters, &Analysis::multiply_adds,
      &Analysis::has_state);
  members<ModelMetadata, vector<float>, vector<float>, Names>(
      "ModelMetadata", &ModelMetadata::mean, &ModelMetadata::deviation, &ModelMetadata::labels);
  members<NodeInfo, string, string, string, vector<TensorInfo>>(
      "NodeInfo", &NodeInfo::name, &NodeInfo::op, &NodeInfo::function, &NodeInfo::outputs);
  members<KernelProfile, string, string, DType, int64_t, double>(
      "KernelProfile", &KernelProfile::name, &KernelProfile::kind, &KernelProfile::operands,
      &KernelProfile::multiply_adds, &KernelProfile::seconds);
  members<Limits, int64_t, int64_t, int64_t, int64_t, int64_t>(
      "Limits", &Limits::model_bytes, &Limits::tensor_bytes, &Limits::nodes, &Limits::call_depth,
      &Limits::nesting);
  members<CompileReport, string, string, string, int64_t, int64_t, int64_t>(
      "CompileReport", &CompileReport::library_path, &CompileReport::header_path,
      &CompileReport::package_path, &CompileReport::code_bytes, &CompileReport::weight_bytes,
      &CompileReport::arena_bytes);
  members<NamedArray, string, Array>("NamedArray", &NamedArray::name, &NamedArray::array);
  members<Dimension, int64_t, string, optional<int64_t>>("Dimension", &Dimension::size,
                                                         &Dimension::name, &Dimension::limit);
  members<Options, string, Names, Names, Names, Names, std::map<string, vector<Dimension>>,
          std::map<string, Array>, Backend, string, Names, Optimize, bool, optional<int64_t>, bool,
          int, bool, Limits, string, Names>(
      "Options", &Options::signature, &Options::more_signatures, &Options::tags, &Options::inputs,
      &Options::outputs, &Options::shapes, &Options::bindings, &Options::backend, &Options::target,
      &Options::runner, &Options::optimize, &Options::no_heap, &Options::max_arena_bytes,
      &Options::exact, &Options::threads, &Options::profile, &Options::limits, &Options::dump_ir,
      &Options::choices);
  members<VerifyOptions, vector<NamedArrays>, optional<NamedArrays>, double>(
      "VerifyOptions", &VerifyOptions::inputs, &VerifyOptions::expected, &VerifyOptions::tolerance);
  members<Comparison, string, string, bool, double, double, string>(
      "Comparison", &Comparison::name, &Comparison::type, &Comparison::agrees, &Comparison::error,
      &Comparison::allowed, &Comparison::detail);
  members<Divergence, string, string, Comparison, int>(
      "Divergence", &Divergence::node, &Divergence::op, &Divergence::tensor, &Divergence::run);
  members<Verification, bool, vector<Comparison>, optional<Divergence>, string, Names>(
      "Verification", &Verification::agrees, &Verification::outputs, &Verification::divergence,
      &Verification::explanation, &Verification::notes);
}

void check_defaults() {
  const Options options;
  check(options.backend == Backend::Native && options.target == "host" &&
            options.optimize == Optimize::Default && options.threads == 1 && !options.no_heap &&
            !options.max_arena_bytes && !options.exact && !options.profile,
        "the default options");
  const Limits limits;
  check(limits.model_bytes >= int64_t{16} << 30 && limits.tensor_bytes >= int64_t{4} << 30 &&
            limits.nodes >= 1'000'000 && limits.call_depth >= 64 && limits.nesting >= 100,
        "the default limits");
  check(Dimension().size == Dimension::kOpen, "the default dimension");
  check(VerifyOptions().tolerance == 5e-4, "the default tolerance");
}

void use_arrays(const string& path) {
  const vector<double> reals{1, 2};
  const Extents shape{2};
  Array array(DType::Float64, shape);
  const Array& fixed = array;
  is<Array>(Array::view(DType::Float64, shape, reals.data(), std::shared_ptr<const void>()));
  is<Array>(Array::copy(DType::Float64, shape, reals.data()));
  is<Array>(Array::from_doubles(DType::Float32, shape, reals));
  is<Array>(Array::from_integers(DType::Int32, {1}, shape));
  is<DType>(fixed.dtype());
  is<Extents>(fixed.shape());
  is<int>(fixed.rank());
  is<int64_t>(fixed.size());
  is<size_t>(fixed.byte_size());
  is<const std::byte*>(fixed.data());
  is<std::byte*>(array.data());
  is<std::span<const double>>(fixed.values<double>());
  is<std::span<double>>(array.values<double>());
  is<double>(fixed.double_at(0));
  is<int64_t>(fixed.integer_at(0));
  array.set_double(0, 0.5);
  array.set_integer(1, 3);
  is<Extents>(fixed.integers());
  is<Array>(fixed.reshaped({1, 2}));
  is<string>(fixed.type_string());
  is<int>(size_of(DType::Int8));
  is<std::string_view>(name_of(DType::Int8));
  write_npz("arrays.npz", {{"a", array}});
  is<NamedArrays>(read_npz("arrays.npz"));
  is<Array>(read_npy(path));
}

void use_model(const string& path) {
  const Model model(path);
  is<Model>(Model(path, {.exact = true}).for_signature("serving_default"));
  is<ModelInfo>(model.info());
  is<string>(model.info().inputs[0].type_string());
  is<ModelMetadata>(model.metadata());
  is<Analysis>(model.analyze());
  is<CompileReport>(model.compile("libpinned.a"));
  convert(model, "pinned.tflite");
  is<Names>(optional_inputs(model));
  is<vector<NodeInfo>>(list_nodes(model));
  is<string>(draw(model, "pinned.svg"));
  is<Verification>(verify(model));
  is<Verification>(verify(model, {.tolerance = 1}));
  is<NamedArrays>(with_seeded_inputs(model));

  const NamedArrays inputs = with_seeded_inputs(model, {}, 2);
  Session session(model);
  is<vector<Array>>(session.run({inputs[0].array}));
  is<NamedArrays>(session.run_named(inputs));
  is<NamedArrays>(session.run_into(inputs, session.run_named(inputs)));
  is<Session>(session.for_signature("serving_default"));
  session.reset();
  is<Names>(session.take_notes());
  is<vector<KernelProfile>>(std::as_const(session).profile());
}

void use_the_rest() {
  is<std::string_view>(version());
  is<Names>(supported_tensorflow_ops());
  is<Names>(supported_tflite_ops());
  is<int>(available_cores());
  is<Dimension>(Dimension::parse("batch:64"));
  is<bool>(Quantization().per_axis());
  is<CacheUsage>(cache_usage());
  clear_cache();
}

}  // namespace

// The arguments are a model with one input, and a .npy file.
int main(int /*count*/, char** arguments) {
  check_aggregates();
  check_defaults();
  use_model(arguments[1]);
  use_arrays(arguments[2]);
  use_the_rest();
  return failures;
}
