#include "python_allocator.hpp"

#include <utility>

#include "heap_profile.hpp"

// As PyMemAllocatorEx, which is the same in all versions.
struct PythonAllocator {
  void* context;
  void* (*malloc)(void* context, std::size_t size);
  void* (*calloc)(void* context, std::size_t count, std::size_t size);
  void* (*realloc)(void* context, void* block, std::size_t size);
  void (*free)(void* context, void* block);
};

#pragma GCC visibility push(default)
extern "C" {
[[gnu::weak]] void PyMem_GetAllocator(int domain, PythonAllocator* allocator);
[[gnu::weak]] void PyMem_SetAllocator(int domain, PythonAllocator* allocator);
}
#pragma GCC visibility pop

namespace pysample::collector {
namespace {

// Python's third domain always goes to malloc.
constexpr int kBufferDomain = 1;
constexpr int kObjectDomain = 2;

// Python passes some requests on to malloc; which ones depends on its build and its options. Those
// are left to the wrapper of malloc, so that no block has two chances to be sampled.
[[gnu::noinline]] void* allocate_for_python(std::size_t size, auto allocate) {
  const auto calls_of_malloc = [] {
    return std::pair(this_thread.c_library.until_point, this_thread.unskipped_calls);
  };
  const auto before = calls_of_malloc();
  void* block = allocate();
  const std::uint64_t weight = this_thread.python.weigh(size, this_thread.random);
  if (block != nullptr && weight != 0 && calls_of_malloc() == before)
    add_block(block, {size}, weight);
  return block;
}

template <int Domain>
struct Wrapper {
  static inline PythonAllocator next;

  static void* malloc(void* context, std::size_t size) {
    if (this_thread.python.skips(size)) return next.malloc(context, size);
    return allocate_for_python(size, [=] { return next.malloc(context, size); });
  }

  // Python has checked that the product does not overflow.
  static void* calloc(void* context, std::size_t count, std::size_t size) {
    if (this_thread.python.skips(count * size)) return next.calloc(context, count, size);
    return allocate_for_python(count * size, [=] { return next.calloc(context, count, size); });
  }

  static void* realloc(void* context, void* block, std::size_t size) {
    const auto resize = [=] { return next.realloc(context, block, size); };
    return resize_block(block, size, [=] {
      return this_thread.python.skips(size) ? resize() : allocate_for_python(size, resize);
    });
  }

  // The rare case has a function of its own, so that the usual one need not save registers.
  static void free(void* context, void* block) {
    if (may_be_sampled(block)) [[unlikely]]
      return free_sampled(context, block);
    next.free(context, block);
  }
  [[gnu::noinline]] static void free_sampled(void* context, void* block) {
    remove_sampled_block(block);
    next.free(context, block);
  }

  // The context stays the same, so a thread that sees only a part of the change comes to no harm.
  static void install() {
    PyMem_GetAllocator(Domain, &next);
    PythonAllocator wrapper{next.context, malloc, calloc, realloc, free};
    PyMem_SetAllocator(Domain, &wrapper);
  }
};

}  // namespace

void wrap_python_allocator() {
  if (PyMem_GetAllocator == nullptr || PyMem_SetAllocator == nullptr) return;
  Wrapper<kBufferDomain>::install();
  Wrapper<kObjectDomain>::install();
}

const void* python_code() { return reinterpret_cast<const void*>(PyMem_SetAllocator); }

}  // namespace pysample::collector
