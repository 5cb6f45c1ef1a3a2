#include "cli/reports.h"

#include <cmath>
#include <nlohmann/json.hpp>

namespace kiln::cli {
namespace {

using Json = nlohmann::ordered_json;

template <typename T>
Json or_null(const std::optional<T>& value) {
  return value ? Json(*value) : Json();
}

Json describe(const std::vector<TensorInfo>& tensors) {
  Json list = Json::array();
  for (const TensorInfo& tensor : tensors) {
    Json quantization;
    if (tensor.quantization) {
      quantization = {{"scales", tensor.quantization->scales},
                      {"zero_points", tensor.quantization->zero_points},
                      {"axis", tensor.quantization->axis}};
    }
    list.push_back({{"name", tensor.name},
                    {"dtype", tensor.dtype ? Json(name_of(*tensor.dtype)) : Json()},
                    {"shape", or_null(tensor.shape)},
                    {"quantization", quantization}});
  }
  return list;
}

Json describe(const std::vector<NodeInfo>& nodes) {
  Json list = Json::array();
  for (const NodeInfo& node : nodes) {
    list.push_back({{"name", node.name},
                    {"op", node.op},
                    {"function", node.function.empty() ? Json() : Json(node.function)},
                    {"outputs", describe(node.outputs)}});
  }
  return list;
}

Json describe(const std::optional<Peaks>& peaks, Peak Peaks::* kind) {
  if (!peaks) {
    return {};
  }
  const Peak& peak = *peaks.*kind;
  return {{"gflops", peak.operations}, {"instruction", peak.instruction}};
}

/// JSON has no numbers that are not finite, so those become "nan", "inf" and "-inf".
Json number(double value) {
  if (std::isnan(value)) {
    return "nan";
  }
  return std::isinf(value) ? Json(value > 0 ? "inf" : "-inf") : Json(value);
}

Json describe(const Comparison& comparison) {
  return {{"name", comparison.name},
          {"type", comparison.type},
          {"agrees", comparison.agrees},
          {"error", number(comparison.error)},
          {"allowed", number(comparison.allowed)},
          {"detail", comparison.detail}};
}

Json element(const Array& array, int64_t index) {
  switch (array.dtype()) {
    case DType::Bool:
      return array.integer_at(index) != 0;
    case DType::UInt64:
      return array.values<uint64_t>()[index];
    case DType::String: {
      const std::string_view text = array.string_at(index);
      return is_utf8(text) ? Json(text) : Json{{"b64", encode_base64(text)}};
    }
    case DType::Complex64: {
      const float* parts = reinterpret_cast<const float*>(array.data()) + (2 * index);
      return Json::array({number(parts[0]), number(parts[1])});
    }
    default:
      return is_float(array.dtype()) ? number(array.double_at(index))
                                     : Json(array.integer_at(index));
  }
}

/// Names from a model need not be valid UTF-8.
std::string print(const Json& json) {
  return json.dump(2, ' ', false, Json::error_handler_t::replace);
}

}  // namespace

double Benchmark::share_of(const KernelProfile& kernel) const {
  return all_kernels > 0 ? kernel.seconds / all_kernels : 0;
}

std::optional<double> Benchmark::gigaflops_of(const KernelProfile& kernel) {
  if (kernel.multiply_adds == 0 || kernel.seconds <= 0) {
    return std::nullopt;
  }
  return 2e-9 * static_cast<double>(kernel.multiply_adds) / kernel.seconds;
}

std::optional<double> Benchmark::share_of_peak(const KernelProfile& kernel) const {
  const bool is_narrow_integer = is_integer(kernel.operands) && size_of(kernel.operands) <= 2;
  const std::optional<double> rate = gigaflops_of(kernel);
  if (!rate || !peaks || !(is_narrow_integer || kernel.operands == DType::Float32)) {
    return std::nullopt;
  }
  return *rate / (is_narrow_integer ? peaks->integer : peaks->float32).operations;
}

std::string to_json(const Inspection& inspection) {
  const auto& [info, analysis, problem, nodes, per_example, optional_inputs] = inspection;
  Json ops = Json::array();
  for (const OpInfo& op : info.ops) {
    ops.push_back({{"name", op.name}, {"count", op.nodes.size()}, {"supported", op.supported}});
  }
  Json report = {{"format", info.format},
                 {"signatures", info.signatures},
                 {"signature", info.signature.empty() ? Json() : Json(info.signature)},
                 {"inputs", describe(info.inputs)},
                 {"optional_inputs", optional_inputs},
                 {"outputs", describe(info.outputs)},
                 {"ops", ops},
                 {"parameters", analysis ? Json(analysis->parameters) : Json()},
                 {"multiply_adds", analysis ? or_null(analysis->multiply_adds) : Json()},
                 {"multiply_adds_per_example", or_null(per_example)},
                 {"has_state", analysis ? Json(analysis->has_state) : Json()},
                 {"problem", analysis ? Json() : Json(problem)}};
  if (nodes) {
    report["nodes"] = describe(*nodes);
  }
  return print(report);
}

std::string to_json(const Benchmark& benchmark) {
  Json kernels = Json::array();
  for (const KernelProfile& kernel : benchmark.kernels) {
    kernels.push_back(
        {{"name", kernel.name},
         {"kind", kernel.kind},
         {"ms", 1e3 * kernel.seconds},
         {"share", benchmark.share_of(kernel)},
         {"gflops", or_null(Benchmark::gigaflops_of(kernel))},
         {"operands", kernel.multiply_adds > 0 ? Json(name_of(kernel.operands)) : Json()},
         {"share_of_peak", or_null(benchmark.share_of_peak(kernel))}});
  }
  return print({{"threads", benchmark.threads},
                {"runs", benchmark.runs},
                {"first_ms", 1e3 * benchmark.first},
                {"min_ms", 1e3 * benchmark.minimum},
                {"median_ms", 1e3 * benchmark.median},
                {"p90_ms", 1e3 * benchmark.percentile_90},
                {"float32_peak", describe(benchmark.peaks, &Peaks::float32)},
                {"integer_peak", describe(benchmark.peaks, &Peaks::integer)},
                {"kernels", kernels}});
}

std::string to_json(const Verification& verification) {
  Json outputs = Json::array();
  for (const Comparison& output : verification.outputs) {
    outputs.push_back(describe(output));
  }
  Json divergence;
  if (const std::optional<Divergence>& found = verification.divergence) {
    divergence = {{"node", found->node},
                  {"op", found->op},
                  {"run", found->run},
                  {"tensor", describe(found->tensor)}};
  }
  return print({{"agrees", verification.agrees},
                {"outputs", outputs},
                {"divergence", divergence},
                {"explanation", verification.agrees ? Json() : Json(verification.explanation)}});
}

std::string to_json(const CompileReport& report) {
  const std::string& imports = report.import_library_path;
  return print({{"library", report.library_path},
                {"header", report.header_path},
                {"package", report.package_path},
                {"import_library", imports.empty() ? Json() : Json(imports)},
                {"code_bytes", report.code_bytes > 0 ? Json(report.code_bytes) : Json()},
                {"weight_bytes", report.weight_bytes},
                {"arena_bytes", report.arena_bytes}});
}

std::string to_json(const QuantizeReport& report) {
  Json outputs = Json::array();
  for (const QuantizedOutput& output : report.outputs) {
    outputs.push_back({{"name", output.name},
                       {"error", number(output.error)},
                       {"agreement", or_null(output.agreement)}});
  }
  Json layers = Json::array();
  for (const QuantizedLayer& layer : report.layers) {
    layers.push_back({{"name", layer.name},
                      {"op", layer.op},
                      {"arithmetic", layer.arithmetic},
                      {"weights", layer.weights.empty() ? Json() : Json(layer.weights)},
                      {"kept_wide", layer.is_kept_wide},
                      {"error", layer.error ? number(*layer.error) : Json()}});
  }
  return print({{"scheme", name_of(report.scheme)},
                {"bytes_before", report.bytes_before},
                {"bytes_after", report.bytes_after},
                {"seconds_before", report.seconds_before},
                {"seconds_after", report.seconds_after},
                {"calibration_samples", report.calibration_samples},
                {"judging_samples", report.judging_samples},
                {"outputs", outputs},
                {"layers", layers},
                {"notes", report.notes}});
}

std::string to_json(const CacheUsage& usage) {
  return print({{"folder", usage.folder.empty() ? Json() : Json(usage.folder)},
                {"enabled", usage.enabled},
                {"entries", usage.entries},
                {"bytes", usage.bytes},
                {"limit_bytes", usage.limit_bytes}});
}

std::string to_json(const NamedArrays& results, const std::vector<TensorInfo>& outputs) {
  std::vector<TensorInfo> tensors;
  for (size_t i = 0; i < results.size(); ++i) {
    const auto& [name, array] = results[i];
    tensors.push_back({name, array.dtype(), array.shape(), outputs.at(i).quantization});
  }
  Json list = describe(tensors);
  for (size_t i = 0; i < results.size(); ++i) {
    Json& values = list[i]["values"] = Json::array();
    for (int64_t index = 0; index < results[i].array.size(); ++index) {
      values.push_back(element(results[i].array, index));
    }
  }
  return print({{"outputs", list}});
}

}  // namespace kiln::cli
