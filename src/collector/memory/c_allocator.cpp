// The functions that the layer puts in front of the C library's, or of a preloaded allocator's.
// Each passes its call on unchanged, so the layer owns no block, and a call that it misses is safe.
#include <dlfcn.h>
#include <link.h>
#include <malloc.h>
#include <sys/mman.h>

#include <atomic>
#include <cstdarg>
#include <cstdlib>

#include "heap_profile.hpp"
#include "own_table.hpp"
#include "python_allocator.hpp"

namespace pysample::collector {
namespace {

enum class Stage : std::uint8_t { Loading, WaitingForPython, Sampling, Off };
constinit std::atomic<Stage> stage{Stage::Loading};

thread_local bool is_looking_up;

// The next definition of a function. It is looked up at its first call, which can come before the
// layer's constructor.
template <auto& Name, typename Result, typename... Arguments>
struct Next {
  static Result call(Arguments... arguments) {
    return __atomic_load_n(&function, __ATOMIC_RELAXED)(arguments...);
  }

  static bool look_up() {
    // Before glibc 2.34, dlsym calls calloc, and does without the block if it gets none.
    if (is_looking_up) return false;
    is_looking_up = true;
    const auto found = reinterpret_cast<decltype(function)>(::dlsym(RTLD_NEXT, Name));
    is_looking_up = false;
    __atomic_store_n(&function, found, __ATOMIC_RELAXED);
    return true;
  }

  static Result first_call(Arguments... arguments) {
    return look_up() ? call(arguments...) : Result();
  }

  static inline Result (*function)(Arguments...) = first_call;
};

// NOLINTBEGIN(bugprone-macro-parentheses)
#define PYSAMPLE_NEXT(alias, name, ...)    \
  constexpr char k##alias##Name[] = #name; \
  using alias = Next<k##alias##Name, __VA_ARGS__>
// NOLINTEND(bugprone-macro-parentheses)
PYSAMPLE_NEXT(NextMalloc, malloc, void*, std::size_t);
PYSAMPLE_NEXT(NextCalloc, calloc, void*, std::size_t, std::size_t);
PYSAMPLE_NEXT(NextRealloc, realloc, void*, void*, std::size_t);
PYSAMPLE_NEXT(NextFree, free, void, void*);
PYSAMPLE_NEXT(NextMemalign, memalign, void*, std::size_t, std::size_t);
PYSAMPLE_NEXT(NextAlignedAlloc, aligned_alloc, void*, std::size_t, std::size_t);
PYSAMPLE_NEXT(NextPosixMemalign, posix_memalign, int, void**, std::size_t, std::size_t);
PYSAMPLE_NEXT(NextValloc, valloc, void*, std::size_t);
PYSAMPLE_NEXT(NextMmap, mmap, void*, void*, std::size_t, int, int, int, off_t);
PYSAMPLE_NEXT(NextMunmap, munmap, int, void*, std::size_t);
PYSAMPLE_NEXT(NextMremap, mremap, void*, void*, std::size_t, std::size_t, int, void*);

struct CodeRange {
  std::uintptr_t start, size;

  [[nodiscard]] bool contains(const void* address) const {
    return reinterpret_cast<std::uintptr_t>(address) - start < size;
  }
};
// The private mappings of Python and of the next malloc are the space for blocks that are counted.
std::array<CodeRange, 2> allocators;

CodeRange code_around(const void* address) {
  CodeRange range{reinterpret_cast<std::uintptr_t>(address)};
  const auto visit = [](dl_phdr_info* object, std::size_t /*size*/, void* context) {
    CodeRange& wanted = *static_cast<CodeRange*>(context);
    for (std::size_t index = 0; index < object->dlpi_phnum; ++index) {
      const auto& header = object->dlpi_phdr[index];
      const CodeRange segment{object->dlpi_addr + header.p_vaddr, header.p_memsz};
      if (header.p_type != PT_LOAD || wanted.start - segment.start >= segment.size) continue;
      wanted = segment;
      return 1;
    }
    return 0;
  };
  ::dl_iterate_phdr(visit, &range);
  return range;
}

[[gnu::constructor]] void start_layer() {
  // A later lookup would take the dynamic linker's lock, perhaps in a signal handler, and would
  // clear the error that dlerror is about to report.
  for (const auto look_up :
       {NextMalloc::look_up, NextCalloc::look_up, NextRealloc::look_up, NextFree::look_up,
        NextMemalign::look_up, NextAlignedAlloc::look_up, NextPosixMemalign::look_up,
        NextValloc::look_up, NextMmap::look_up, NextMunmap::look_up, NextMremap::look_up}) {
    look_up();
  }
  const bool has_python = find_tables() && recognise_interpreter();
  if (has_python) {
    prepare_for_forks();
    allocators = {code_around(python_code()),
                  code_around(reinterpret_cast<const void*>(NextMalloc::function))};
  }
  stage = has_python ? Stage::WaitingForPython : Stage::Off;
}

bool is_sampling() { return stage == Stage::Sampling; }

// Until this is true, no call is skipped, so that the layer notices when Python has started. By the
// time of its first thread state, Python has chosen its allocator, and has made hardly any objects.
bool has_begun_sampling() {
  Stage seen = stage;
  if (seen == Stage::Off) this_thread.c_library.until_point = UINT64_MAX;
  if (seen == Stage::WaitingForPython && has_thread_state() &&
      stage.compare_exchange_strong(seen, Stage::Sampling)) {
    wrap_python_allocator();
  }
  return is_sampling();
}

void sample(const void* block, Request request) {
  ++this_thread.unskipped_calls;
  if (block == nullptr || !has_begun_sampling()) return;
  request.holds_gil = this_thread.is_in_python_allocator;
  if (const std::uint64_t weight = this_thread.c_library.weigh(request.size, this_thread.random))
    add_block(block, request, choose(request, weight));
}

template <typename Function>
[[gnu::noinline]] void* allocate_and_sample(Request request, auto... arguments) {
  void* block = Function::call(arguments...);
  sample(block, request);
  return block;
}

// This is inlined, so that the return address is that of the exported function.
template <typename Function>
[[gnu::always_inline]] inline void* allocate(std::size_t size, auto... arguments) {
  if (this_thread.c_library.skips(size)) return Function::call(arguments...);
  return allocate_and_sample<Function>({size, __builtin_return_address(0)}, arguments...);
}

[[gnu::noinline]] void free_sampled(void* block) {
  remove_sampled_block(block);
  NextFree::call(block);
}

void note_mapping(const void* start, const Request& request, int protection, int flags) {
  const bool is_for_blocks =
      (flags & MAP_PRIVATE) != 0 &&
      (allocators[0].contains(request.caller) || allocators[1].contains(request.caller));
  if ((flags & MAP_ANONYMOUS) == 0 || is_for_blocks) return;
  // Address space that is only reserved, as allocators and runtimes do by the gigabyte, is no
  // memory.
  if ((flags & MAP_NORESERVE) != 0) return add_reservation(start, request);
  if ((protection & PROT_WRITE) != 0) add_mapping(start, request);
}

}  // namespace

// The C library's headers give the parameters reserved names.
// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
#pragma GCC visibility push(default)
extern "C" {

void* malloc(std::size_t size) noexcept { return allocate<NextMalloc>(size, size); }

// If the product overflows, the call fails, and a failed call is not sampled.
void* calloc(std::size_t count, std::size_t size) noexcept {
  return allocate<NextCalloc>(count * size, count, size);
}

void* realloc(void* block, std::size_t size) noexcept {
  const Request request{size, __builtin_return_address(0)};
  return resize_block(block, size, [&] {
    if (this_thread.c_library.skips(size)) return NextRealloc::call(block, size);
    return allocate_and_sample<NextRealloc>(request, block, size);
  });
}

void free(void* block) noexcept {
  if (may_be_sampled(block)) [[unlikely]]
    return free_sampled(block);
  NextFree::call(block);
}

void* memalign(std::size_t alignment, std::size_t size) noexcept {
  return allocate<NextMemalign>(size, alignment, size);
}

void* aligned_alloc(std::size_t alignment, std::size_t size) noexcept {
  return allocate<NextAlignedAlloc>(size, alignment, size);
}

void* valloc(std::size_t size) noexcept { return allocate<NextValloc>(size, size); }

int posix_memalign(void** block, std::size_t alignment, std::size_t size) noexcept {
  const int error = NextPosixMemalign::call(block, alignment, size);
  if (error == 0 && !this_thread.c_library.skips(size))
    sample(*block, {size, __builtin_return_address(0)});
  return error;
}

// Libraries for fast networks must hear of every page that is unmapped. They find libc's functions
// with dlsym, and overwrite their code. So the layer's are exported only under a hidden version,
// which dlsym skips, while a caller that was linked with libc asks for just that version.
#define PYSAMPLE_EXPORT_HIDDEN(function, name) \
  __asm__(".symver " #function ", " #name "@" PYSAMPLE_FIRST_GLIBC)
PYSAMPLE_EXPORT_HIDDEN(layer_mmap, mmap);
PYSAMPLE_EXPORT_HIDDEN(layer_mmap64, mmap64);
PYSAMPLE_EXPORT_HIDDEN(layer_munmap, munmap);
PYSAMPLE_EXPORT_HIDDEN(layer_mremap, mremap);

void* layer_mmap(void* address, std::size_t size, int protection, int flags, int descriptor,
                 off_t offset) noexcept {
  void* mapped = NextMmap::call(address, size, protection, flags, descriptor, offset);
  if (mapped == MAP_FAILED || !is_sampling()) return mapped;
  if ((flags & MAP_FIXED) != 0) remove_mappings(mapped, size);
  note_mapping(mapped, {size, __builtin_return_address(0)}, protection, flags);
  return mapped;
}

[[gnu::alias("layer_mmap")]] void* layer_mmap64(void* address, std::size_t size, int protection,
                                                int flags, int descriptor, off64_t offset) noexcept;

int layer_munmap(void* address, std::size_t size) noexcept {
  if (is_sampling()) remove_mappings(address, size);
  return NextMunmap::call(address, size);
}

void* layer_mremap(void* address, std::size_t old_size, std::size_t size, int flags, ...) noexcept {
  // Only some flags need the last argument. Passing on whatever is in its register does no harm.
  std::va_list rest;
  va_start(rest, flags);
  void* wanted = va_arg(rest, void*);
  va_end(rest);
  const void* caller = __builtin_return_address(0);
  const bool was_counted = is_sampling() && remove_mappings(address, old_size);
  void* mapped = NextMremap::call(address, old_size, size, flags, wanted);
  if (was_counted && mapped == MAP_FAILED) add_mapping(address, {old_size, caller});
  if (mapped == MAP_FAILED || !is_sampling()) return mapped;
  if ((flags & MREMAP_FIXED) != 0) remove_mappings(mapped, size);
  if (was_counted) add_mapping(mapped, {size, caller});
  return mapped;
}
}
#pragma GCC visibility pop
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

}  // namespace pysample::collector
