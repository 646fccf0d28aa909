// A bounded cache for plans that cost more to make than to look up.
#pragma once

#include <cstddef>
#include <cstdint>
#include <functional>
#include <list>
#include <memory>
#include <unordered_map>

#include "core/mutex.hpp"

namespace cotan::detail {

struct PlanCacheStats {
  std::uint64_t hits = 0;
  std::uint64_t misses = 0;
  std::size_t size = 0;
  std::size_t capacity = 0;
};

/// Keeps the `capacity` plans used last. Threads may share it, and a plan that is in use outlives
/// its eviction. A hit allocates nothing.
template <class Key, class Plan, class Hash = std::hash<Key>>
class PlanCache {
 public:
  explicit PlanCache(std::size_t capacity) : capacity_(capacity) {}

  /// The plan for `key`, from `make()` if there is none. `make` runs outside the lock, so it may
  /// be slow, throw, or use this cache.
  template <class Make>
  std::shared_ptr<const Plan> get(const Key& key, const Make& make) {
    {
      const std::scoped_lock lock(mutex_);
      if (auto plan = touch(key)) {
        ++hits_;
        return plan;
      }
      ++misses_;
    }
    auto made = std::make_shared<const Plan>(make());
    const std::scoped_lock lock(mutex_);
    if (auto plan = touch(key)) return plan;  // another thread was faster
    std::list<Entry> entry{{key, made}};
    index_.emplace(key, entry.begin());
    entries_.splice(entries_.begin(), entry);
    evict();
    return made;
  }

  PlanCacheStats stats() const {
    const std::scoped_lock lock(mutex_);
    return {hits_, misses_, entries_.size(), capacity_};
  }

  void set_capacity(std::size_t capacity) {
    const std::scoped_lock lock(mutex_);
    capacity_ = capacity;
    evict();
  }

  void clear() {
    const std::scoped_lock lock(mutex_);
    index_.clear();
    entries_.clear();
  }

 private:
  struct Entry {
    Key key;
    std::shared_ptr<const Plan> plan;
  };

  std::shared_ptr<const Plan> touch(const Key& key) {
    if (!entries_.empty() && entries_.front().key == key) return entries_.front().plan;
    const auto found = index_.find(key);
    if (found == index_.end()) return nullptr;
    entries_.splice(entries_.begin(), entries_, found->second);
    return found->second->plan;
  }

  void evict() {
    for (; entries_.size() > capacity_; entries_.pop_back()) index_.erase(entries_.back().key);
  }

  std::size_t capacity_;
  mutable ForkSafeMutex mutex_;
  std::list<Entry> entries_;  // the most recent first
  std::unordered_map<Key, typename std::list<Entry>::iterator, Hash> index_;
  std::uint64_t hits_ = 0;
  std::uint64_t misses_ = 0;
};

}  // namespace cotan::detail
