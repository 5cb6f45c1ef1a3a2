#include "model/weight_pool.h"

#include "support/system/rope.h"

namespace kiln {
namespace {

constexpr Cache::Kind kKind = Cache::Kind::Weights;

CacheKey key_of(const std::string& name) {
  CacheKey key;
  key.add(name);
  return key;
}

Bytes aligned(const Bytes& content) {
  constexpr uintptr_t kAlignment = 64;
  if (reinterpret_cast<uintptr_t>(content.view.data()) % kAlignment == 0) {
    return content;
  }
  return bytes_of(Array::copy(DType::UInt8, {std::ssize(content.view)}, content.view.data()));
}

}  // namespace

std::optional<Bytes> WeightPool::find(const std::string& name, const Cache& cache) {
  if (std::optional<Bytes> held = find_held(name)) {
    cache.touch(kKind, key_of(name));
    return held;
  }
  const std::optional<Cache::Entry> entry = cache.find(kKind, key_of(name));
  return entry ? std::optional(hold(name, entry->content)) : std::nullopt;
}

Bytes WeightPool::add(const std::string& name, const Bytes& content, const Cache* cache) {
  std::optional<Bytes> found = cache != nullptr ? find(name, *cache) : find_held(name);
  if (cache != nullptr && !(found && cache->touch(kKind, key_of(name)))) {
    cache->store(kKind, key_of(name), content.view);
    found = find(name, *cache);
  }
  return found ? *found : hold(name, aligned(content));
}

std::optional<Bytes> WeightPool::find_held(const std::string& name) {
  const std::scoped_lock lock(mutex_);
  const auto entry = held_.find(name);
  const std::shared_ptr<const Bytes> held = entry != held_.end() ? entry->second.lock() : nullptr;
  return held ? std::optional(Bytes{held->view, held}) : std::nullopt;
}

Bytes WeightPool::hold(const std::string& name, Bytes content) {
  const auto held = std::make_shared<const Bytes>(std::move(content));
  const std::scoped_lock lock(mutex_);
  held_[name] = held;
  return {held->view, held};
}

}  // namespace kiln
