// The container behind shapes and lists of leaves: inline while short, pooled beyond that.
#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <initializer_list>
#include <new>
#include <type_traits>
#include <utility>

#pragma GCC visibility push(default)

namespace cotan::detail {

void* pool_allocate(std::size_t bytes);
void pool_release(void* block, std::size_t bytes) noexcept;

/// Elements are moved by copying their bytes, so T must not point into itself.
template <class T, std::size_t InlineCount>
class SmallVector {
 public:
  using value_type = T;
  using iterator = T*;
  using const_iterator = const T*;

  SmallVector() noexcept {}  // NOLINT(modernize-use-equals-default): {} would zero the storage
  SmallVector(std::size_t count, const T& value) : SmallVector() { resize(count, value); }
  SmallVector(std::initializer_list<T> items) : SmallVector(items.begin(), items.end()) {}
  template <class Iterator>
    requires(!std::is_arithmetic_v<Iterator>)
  SmallVector(Iterator first, Iterator last) : SmallVector() {
    append(first, last);
  }
  // Delegating makes the destructor run if a copy throws.
  SmallVector(const SmallVector& other) : SmallVector() {
    if (std::is_trivially_copyable_v<T> && !other.on_heap()) {
      copy_bytes_of(other);
    } else {
      append(other.begin(), other.end());
    }
  }
  SmallVector(SmallVector&& other) noexcept { take(other); }
  SmallVector& operator=(const SmallVector& other) {
    if (this != &other) *this = SmallVector(other);
    return *this;
  }
  SmallVector& operator=(SmallVector&& other) noexcept {
    if (this != &other) {
      release();
      take(other);
    }
    return *this;
  }
  ~SmallVector() { release(); }

  T* data() { return on_heap() ? storage_.heap : reinterpret_cast<T*>(storage_.local); }
  const T* data() const {
    return on_heap() ? storage_.heap : reinterpret_cast<const T*>(storage_.local);
  }
  std::size_t size() const { return size_; }
  bool empty() const { return size_ == 0; }
  T* begin() { return data(); }
  T* end() { return data() + size_; }
  const T* begin() const { return data(); }
  const T* end() const { return data() + size_; }
  T& operator[](std::size_t i) { return data()[i]; }
  const T& operator[](std::size_t i) const { return data()[i]; }
  T& front() { return data()[0]; }
  const T& front() const { return data()[0]; }
  T& back() { return data()[size_ - 1]; }
  const T& back() const { return data()[size_ - 1]; }

  void reserve(std::size_t count) {
    if (count > capacity_) grow(count);
  }
  /// The arguments must not refer to elements of this vector.
  template <class... Args>
  T& emplace_back(Args&&... args) {
    if (size_ == capacity_) [[unlikely]]
      grow(std::size_t{2} * capacity_);
    T* item = new (end()) T(std::forward<Args>(args)...);
    ++size_;
    return *item;
  }
  void push_back(T item) { emplace_back(std::move(item)); }
  void pop_back() { data()[--size_].~T(); }
  template <class Iterator>
  void append(Iterator first, Iterator last) {
    for (; first != last; ++first) emplace_back(*first);
  }
  void resize(std::size_t count, const T& value = T()) {
    reserve(count);
    while (size_ > count) pop_back();
    while (size_ < count) emplace_back(value);
  }
  void clear() {
    for (T& item : *this) item.~T();
    size_ = 0;
  }
  void insert(const T* position, T item) {
    std::size_t at = size_;
    const auto wanted = static_cast<std::size_t>(position - data());
    emplace_back(std::move(item));
    for (; at > wanted; --at) std::swap(data()[at], data()[at - 1]);
  }
  void erase(const T* position) {
    for (T* at = data() + (position - data()); at + 1 != end(); ++at) *at = std::move(at[1]);
    pop_back();
  }

  friend bool operator==(const SmallVector& a, const SmallVector& b) {
    if (a.size_ != b.size_) return false;
    for (std::size_t i = 0; i < a.size_; ++i) {
      if (!(a[i] == b[i])) return false;
    }
    return true;
  }

 private:
  bool on_heap() const { return capacity_ > InlineCount; }
  void copy_bytes_of(const SmallVector& other) noexcept {
    std::memcpy(&storage_, &other.storage_, sizeof storage_);
    size_ = other.size_;
    capacity_ = other.capacity_;
  }
  void take(SmallVector& other) noexcept {
    copy_bytes_of(other);
    other.size_ = 0;
    other.capacity_ = InlineCount;
  }
  void release() noexcept {
    for (T& item : *this) item.~T();
    if (on_heap()) pool_release(static_cast<void*>(storage_.heap), capacity_ * sizeof(T));
  }
  [[gnu::noinline]] void grow(std::size_t capacity) {
    if (capacity > UINT32_MAX) throw std::bad_alloc();
    void* block = pool_allocate(capacity * sizeof(T));
    std::memcpy(block, static_cast<const void*>(data()), size_ * sizeof(T));
    if (on_heap()) pool_release(static_cast<void*>(storage_.heap), capacity_ * sizeof(T));
    storage_.heap = static_cast<T*>(block);
    capacity_ = static_cast<std::uint32_t>(capacity);
  }

  union Storage {
    T* heap = nullptr;
    alignas(T) std::byte local[InlineCount * sizeof(T)];
  } storage_;
  std::uint32_t size_ = 0;
  std::uint32_t capacity_ = InlineCount;
};

}  // namespace cotan::detail

#pragma GCC visibility pop
