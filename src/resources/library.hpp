#pragma once

#include <dlfcn.h>

#include <initializer_list>

namespace pysample::resources {

// A vendor's library, loaded at run time. It is never unloaded, since it may have threads.
class Library {
 public:
  static constexpr int kNoSuchFunction = 13;  // NVML's code for a missing function. 0 is success.

  explicit Library(std::initializer_list<const char*> names) {
    for (const char* name : names) {
      if (handle_ == nullptr) handle_ = ::dlopen(name, RTLD_NOW | RTLD_LOCAL);
    }
  }

  explicit operator bool() const { return handle_ != nullptr; }
  [[nodiscard]] bool has(const char* function) const {
    return handle_ != nullptr && ::dlsym(handle_, function) != nullptr;
  }

  // The arguments must have the very types that the function takes.
  template <typename... Arguments>
  int operator()(const char* function, Arguments... arguments) const {
    void* const address = handle_ != nullptr ? ::dlsym(handle_, function) : nullptr;
    return address != nullptr ? reinterpret_cast<int (*)(Arguments...)>(address)(arguments...)
                              : kNoSuchFunction;
  }

 private:
  void* handle_ = nullptr;
};

}  // namespace pysample::resources
