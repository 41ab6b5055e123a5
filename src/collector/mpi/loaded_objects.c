#include "loaded_objects.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __x86_64__
enum { kCallSlot = R_X86_64_JUMP_SLOT, kAddressSlot = R_X86_64_GLOB_DAT };
#else
enum { kCallSlot = R_AARCH64_JUMP_SLOT, kAddressSlot = R_AARCH64_GLOB_DAT };
#endif

// glibc adds the bias to the pointers of a dynamic section, unless the section is read-only.
static const void* pointer_of(const struct Object* object, const Elf64_Dyn* entry) {
  const uintptr_t value = entry->d_un.d_ptr;
  return (const void*)(value < object->bias ? value + object->bias : value);
}

static void read_dynamic_section(struct Object* object, const Elf64_Dyn* entry) {
  for (; entry->d_tag != DT_NULL; ++entry) {
    const Elf64_Sxword tag = entry->d_tag;
    if (tag == DT_SYMTAB) object->symbols = pointer_of(object, entry);
    if (tag == DT_STRTAB) object->names = pointer_of(object, entry);
    if (tag == DT_STRSZ) object->names_size = entry->d_un.d_val;
    if (tag == DT_GNU_HASH) object->gnu_hash = pointer_of(object, entry);
    if (tag == DT_HASH) object->classic_hash = pointer_of(object, entry);
    if (tag == DT_RELA) object->relocations[0] = pointer_of(object, entry);
    if (tag == DT_RELASZ) object->relocation_bytes[0] = entry->d_un.d_val;
    if (tag == DT_JMPREL) object->relocations[1] = pointer_of(object, entry);
    if (tag == DT_PLTRELSZ) object->relocation_bytes[1] = entry->d_un.d_val;
  }
}

static int count_object(struct dl_phdr_info* info, size_t size, void* context) {
  (void)size;
  struct LoadCounts* counts = context;
  *counts = (struct LoadCounts){counts->objects + 1, info->dlpi_adds, info->dlpi_subs};
  return 0;
}

struct LoadCounts count_loads(void) {
  struct LoadCounts counts = {0};
  dl_iterate_phdr(count_object, &counts);
  return counts;
}

struct Walk {
  size_t index, first_index;
  ObjectVisitor* visit;
  void* context;
};

static int visit_object(struct dl_phdr_info* info, size_t size, void* context) {
  (void)size;
  struct Walk* walk = context;
  struct Object object = {info->dlpi_name, walk->index++, info->dlpi_addr, info->dlpi_phdr,
                          info->dlpi_phnum};
  if (object.index < walk->first_index) return 0;
  for (size_t index = 0; index < object.segment_count; ++index) {
    if (object.segments[index].p_type == PT_DYNAMIC)
      read_dynamic_section(&object, (Elf64_Dyn*)(object.bias + object.segments[index].p_vaddr));
  }
  if (object.symbols != NULL && object.names != NULL) walk->visit(&object, walk->context);
  return 0;
}

void visit_objects(size_t first_index, ObjectVisitor* visit, void* context) {
  struct Walk walk = {0, first_index, visit, context};
  dl_iterate_phdr(visit_object, &walk);
}

bool names_any(const struct Object* object, const char* text) {
  return memmem(object->names, object->names_size, text, strlen(text)) != NULL;
}

void visit_imports(const struct Object* object, const char* prefix, ImportVisitor* visit) {
  const size_t prefix_size = strlen(prefix);
  if (!names_any(object, prefix)) return;
  for (size_t kind = 0; kind < 2; ++kind) {
    if (object->relocations[kind] == NULL) continue;
    for (size_t row = 0; row < object->relocation_bytes[kind] / sizeof(Elf64_Rela); ++row) {
      const Elf64_Rela* relocation = &object->relocations[kind][row];
      const uint32_t type = ELF64_R_TYPE(relocation->r_info);
      if (type != kCallSlot && type != kAddressSlot) continue;
      const Elf64_Sym* symbol = &object->symbols[ELF64_R_SYM(relocation->r_info)];
      const char* name = object->names + symbol->st_name;
      if (symbol->st_shndx == SHN_UNDEF && strncmp(name, prefix, prefix_size) == 0)
        visit(object, name, (uintptr_t*)(object->bias + relocation->r_offset));
    }
  }
}

// The address of an indirect function is that of its resolver, which must not be called in its
// place.
static uintptr_t address_if_named(const struct Object* object, uint32_t index, const char* name) {
  const Elf64_Sym* symbol = &object->symbols[index];
  const bool matches = symbol->st_shndx != SHN_UNDEF &&
                       ELF64_ST_TYPE(symbol->st_info) != STT_GNU_IFUNC &&
                       strcmp(object->names + symbol->st_name, name) == 0;
  return matches ? object->bias + symbol->st_value : 0;
}

// The table has four words of header, a Bloom filter, the buckets, and each symbol's hash. The
// lowest bit of a hash marks the last symbol of its bucket.
static uintptr_t look_up_by_gnu_hash(const struct Object* object, const char* name) {
  const uint32_t bucket_count = object->gnu_hash[0];
  const uint32_t first_symbol = object->gnu_hash[1];
  const uint32_t* buckets = object->gnu_hash + 4 + 2 * (size_t)object->gnu_hash[2];
  uint32_t hash = 5381;
  for (const char* letter = name; *letter != 0; ++letter) hash = hash * 33 + (uint8_t)*letter;
  uint32_t index = bucket_count == 0 ? 0 : buckets[hash % bucket_count];
  for (bool is_last = index == 0; !is_last; ++index) {
    const uint32_t stored = buckets[bucket_count + index - first_symbol];
    const uintptr_t address =
        (stored | 1) == (hash | 1) ? address_if_named(object, index, name) : 0;
    if (address != 0) return address;
    is_last = stored & 1;
  }
  return 0;
}

// The table has two words of header, the buckets, and each symbol's successor in its bucket.
static uintptr_t look_up_by_classic_hash(const struct Object* object, const char* name) {
  const uint32_t bucket_count = object->classic_hash[0];
  const uint32_t* buckets = object->classic_hash + 2;
  uint32_t hash = 0;
  for (const char* letter = name; *letter != 0; ++letter) {
    hash = (hash << 4) + (uint8_t)*letter;
    hash = (hash ^ (hash >> 24 & 0xF0)) & 0x0FFFFFFF;
  }
  uintptr_t address = 0;
  for (uint32_t index = bucket_count == 0 ? 0 : buckets[hash % bucket_count];
       index != 0 && address == 0; index = buckets[bucket_count + index]) {
    address = address_if_named(object, index, name);
  }
  return address;
}

uintptr_t address_in(const struct Object* object, const char* name) {
  if (object->gnu_hash != NULL) return look_up_by_gnu_hash(object, name);
  return object->classic_hash != NULL ? look_up_by_classic_hash(object, name) : 0;
}

static const Elf64_Phdr* segment_at(const struct Object* object, uint32_t type, uintptr_t address) {
  for (size_t index = 0; index < object->segment_count; ++index) {
    const Elf64_Phdr* segment = &object->segments[index];
    if (segment->p_type == type && address - object->bias - segment->p_vaddr < segment->p_memsz)
      return segment;
  }
  return NULL;
}

bool contains(const struct Object* object, uintptr_t address) {
  return segment_at(object, PT_LOAD, address) != NULL;
}

void write_slot(const struct Object* object, uintptr_t* slot, uintptr_t value) {
  const Elf64_Phdr* loaded = segment_at(object, PT_LOAD, (uintptr_t)slot);
  if (loaded == NULL || (loaded->p_flags & (PF_W | PF_X)) != PF_W) return;
  const uintptr_t page_size = (uintptr_t)sysconf(_SC_PAGESIZE);
  const uintptr_t page = (uintptr_t)slot & ~(page_size - 1);
  // The dynamic linker leaves the last page of this segment writable if it is only partly used.
  const Elf64_Phdr* relro = segment_at(object, PT_GNU_RELRO, (uintptr_t)slot);
  const bool is_protected =
      relro != NULL && page + page_size <= object->bias + relro->p_vaddr + relro->p_memsz;
  if (is_protected && mprotect((void*)page, page_size, PROT_READ | PROT_WRITE) != 0) return;
  __atomic_store_n(slot, value, __ATOMIC_RELEASE);
  if (is_protected) mprotect((void*)page, page_size, PROT_READ);
}

struct Search {
  const char* name;
  struct Definitions found;
};

static void search_object(const struct Object* object, void* context) {
  struct Search* search = context;
  const uintptr_t address = address_in(object, search->name);
  if (address == 0 || search->found.count++ > 0) return;
  search->found.first = *object;
  search->found.address = address;
}

struct Definitions find_definitions(const char* name) {
  struct Search search = {name};
  visit_objects(0, search_object, &search);
  return search.found;
}
