#pragma once

#include <memory>
#include <mutex>

namespace chaincore {

// A value that the first thread to need it builds, while any others wait. T may be incomplete
// wherever `get` is not called.
template <class T>
class BuiltOnce {
 public:
  template <class Build>
  const T& get(Build build) const {
    const std::lock_guard lock(mutex_);
    if (!value_) value_ = std::make_shared<const T>(build());
    return *value_;
  }

 private:
  mutable std::mutex mutex_;
  mutable std::shared_ptr<const T> value_;
};

}  // namespace chaincore
