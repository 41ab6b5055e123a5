#include "python_allocator.hpp"

#include <cstring>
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
[[gnu::weak]] const char* _PyMem_GetCurrentAllocatorName();  // From 3.8.
}
#pragma GCC visibility pop

namespace pysample::collector {
namespace {

// Python's third domain always goes to malloc.
constexpr int kBufferDomain = 1;
constexpr int kObjectDomain = 2;

// Python's usual allocator, pymalloc, takes each larger block from malloc.
constexpr std::size_t kLargestSmallBlock = 512;
bool is_pymalloc;

auto calls_of_malloc() {
  return std::pair(this_thread.c_library.until_point, this_thread.unskipped_calls);
}

bool skips(std::size_t size) {
  return size <= kLargestSmallBlock && this_thread.python.skips(size);
}

template <int Domain>
struct Wrapper {
  static inline PythonAllocator next;

  // A sampled block is made large enough to come from malloc. Its release is then seen by the
  // layer's `free`, so pymalloc's needs no wrapper, which would cost every object an extra call.
  static void* move_to_malloc(void* block) {
    const ByteSampler sampler = std::exchange(this_thread.c_library, {UINT64_MAX});
    void* moved = next.realloc(next.context, block, kLargestSmallBlock + 1);
    this_thread.c_library = sampler;
    return moved;
  }

  // Python passes some requests on to malloc; which ones depends on its build and its options.
  // Those are left to the wrapper of malloc, so that no block has two chances to be sampled.
  [[gnu::noinline]] static void* allocate_and_sample(std::size_t size, auto allocate) {
    const auto before = calls_of_malloc();
    this_thread.is_in_python_allocator = true;
    void* block = allocate();
    this_thread.is_in_python_allocator = false;
    const std::uint64_t weight = this_thread.python.weigh(size, this_thread.random);
    if (block == nullptr || weight == 0 || calls_of_malloc() != before) return block;
    const Request request{.size = size, .holds_gil = true};
    const Choice choice = choose(request, weight);
    if (choice.weight == 0) return block;
    void* sampled = is_pymalloc && size <= kLargestSmallBlock ? move_to_malloc(block) : block;
    if (sampled == nullptr) return block;
    add_block(sampled, request, choice);
    return sampled;
  }

  static void* malloc(void* context, std::size_t size) {
    if (skips(size)) return next.malloc(context, size);
    return allocate_and_sample(size, [=] { return next.malloc(context, size); });
  }

  // Python has checked that the product does not overflow.
  static void* calloc(void* context, std::size_t count, std::size_t size) {
    if (skips(count * size)) return next.calloc(context, count, size);
    return allocate_and_sample(count * size, [=] { return next.calloc(context, count, size); });
  }

  static void* realloc(void* context, void* block, std::size_t size) {
    const auto resize = [=] { return next.realloc(context, block, size); };
    return resize_block(block, size,
                        [=] { return skips(size) ? resize() : allocate_and_sample(size, resize); });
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
    PythonAllocator wrapper{next.context, malloc, calloc, realloc, is_pymalloc ? next.free : free};
    PyMem_SetAllocator(Domain, &wrapper);
  }
};

}  // namespace

void wrap_python_allocator() {
  if (PyMem_GetAllocator == nullptr || PyMem_SetAllocator == nullptr) return;
  const char* name =
      _PyMem_GetCurrentAllocatorName != nullptr ? _PyMem_GetCurrentAllocatorName() : nullptr;
  is_pymalloc = name != nullptr && std::strcmp(name, "pymalloc") == 0;
  Wrapper<kBufferDomain>::install();
  Wrapper<kObjectDomain>::install();
}

const void* python_code() { return reinterpret_cast<const void*>(PyMem_SetAllocator); }

}  // namespace pysample::collector
