#include "serve/run/metrics.h"

#include <prometheus/counter.h>
#include <prometheus/gauge.h>
#include <prometheus/histogram.h>
#include <prometheus/registry.h>
#include <prometheus/text_serializer.h>

namespace kiln::serve {
namespace {

using prometheus::Histogram;

Histogram::BucketBoundaries growing(double first, double factor, size_t count) {
  Histogram::BucketBoundaries bounds = {first};
  while (bounds.size() < count) {
    bounds.push_back(bounds.back() * factor);
  }
  return bounds;
}

double microseconds(Clock::duration time) {
  return std::chrono::duration<double, std::micro>(time).count();
}

auto& add(auto builder, prometheus::Registry& registry, const char* name, const char* help) {
  return builder.Name(name).Help(help).Register(registry);
}

}  // namespace

struct Metrics::Families {
  prometheus::Registry registry;
  const Histogram::BucketBoundaries times = growing(10, 1.8, 33);
  const Histogram::BucketBoundaries sizes = growing(1, 2, 11);

  prometheus::Family<prometheus::Counter>& requests =
      add(prometheus::BuildCounter(), registry, ":tensorflow:serving:request_count",
          "Requests to run a model, by how they ended.");
  prometheus::Family<Histogram>& request_times =
      add(prometheus::BuildHistogram(), registry, ":tensorflow:serving:request_latency",
          "Microseconds from the arrival of a request to its answer, if it succeeded.");
  prometheus::Family<Histogram>& run_times =
      add(prometheus::BuildHistogram(), registry, ":tensorflow:serving:runtime_latency",
          "Microseconds for one run of a model.");
  prometheus::Family<Histogram>& batches =
      add(prometheus::BuildHistogram(), registry, "kiln_batch_requests",
          "Requests that one run has answered together.");
};

Metrics::Metrics(bool is_on) : families_(is_on ? std::make_unique<Families>() : nullptr) {}

Metrics::~Metrics() = default;

void Metrics::count_request(const std::string& model, std::string_view api,
                            std::string_view protocol, Code code, Clock::duration time) {
  if (!families_) {
    return;
  }
  families_->requests.Add({{"model_name", model}, {"status", std::string(name_of(code))}})
      .Increment();
  if (code == Code::Ok) {
    const std::map<std::string, std::string> labels = {
        {"model_name", model}, {"API", std::string(api)}, {"entrypoint", std::string(protocol)}};
    families_->request_times.Add(labels, families_->times).Observe(microseconds(time));
  }
}

void Metrics::count_run(const std::string& model, std::string_view api, Clock::duration time) {
  if (families_) {
    const std::map<std::string, std::string> labels = {
        {"model_name", model}, {"API", std::string(api)}, {"runtime", "Tensorkiln"}};
    families_->run_times.Add(labels, families_->times).Observe(microseconds(time));
  }
}

void Metrics::count_batch(const std::string& model, size_t requests) {
  if (families_) {
    families_->batches.Add({{"model_name", model}}, families_->sizes)
        .Observe(static_cast<double>(requests));
  }
}

std::string Metrics::page(const std::map<std::string, size_t>& available,
                          size_t queued_requests) const {
  prometheus::Registry present;
  add(prometheus::BuildGauge(), present, "kiln_queued_requests", "Requests that wait or run.")
      .Add({})
      .Set(static_cast<double>(queued_requests));
  auto& versions = add(prometheus::BuildGauge(), present, "kiln_available_versions",
                       "Versions of a model that can answer.");
  for (const auto& [model, count] : available) {
    versions.Add({{"model_name", model}}).Set(static_cast<double>(count));
  }
  const prometheus::TextSerializer serializer;
  return serializer.Serialize(present.Collect()) +
         (families_ ? serializer.Serialize(families_->registry.Collect()) : "");
}

}  // namespace kiln::serve
