// The symbols and imports of the objects that the dynamic linker has loaded. The layer runs while
// libraries are being initialised, where dlopen could run their constructors out of order, and
// dlsym would change what dlerror reports. So it reads the objects' tables itself.
#pragma once

#include <link.h>
#include <stdbool.h>
#include <stdint.h>

struct Object {
  const char* path;
  size_t index;  // In the order of loading.
  uintptr_t bias;
  const Elf64_Phdr* segments;
  size_t segment_count;
  const Elf64_Sym* symbols;
  const char* names;
  size_t names_size;
  const uint32_t* gnu_hash;
  const uint32_t* classic_hash;
  // The relocations of data, and those of the PLT.
  const Elf64_Rela* relocations[2];
  size_t relocation_bytes[2];
};

struct LoadCounts {
  size_t objects;
  unsigned long long loads, unloads;
};

typedef void ObjectVisitor(const struct Object* object, void* context);
typedef void ImportVisitor(const struct Object* object, const char* name, uintptr_t* slot);

struct LoadCounts count_loads(void);
void visit_objects(size_t first_index, ObjectVisitor* visit, void* context);
// Whether the name of any symbol that the object defines or imports has this text.
bool names_any(const struct Object* object, const char* text);
// Visits the slots through which the object calls functions of other objects.
void visit_imports(const struct Object* object, const char* prefix, ImportVisitor* visit);

// 0 if the object does not define the symbol.
uintptr_t address_in(const struct Object* object, const char* name);
bool contains(const struct Object* object, uintptr_t address);
// Does nothing if the slot cannot be made writable.
void write_slot(const struct Object* object, uintptr_t* slot, uintptr_t value);

struct Definitions {
  size_t count;
  struct Object first;
  uintptr_t address;  // In `first`.
};
struct Definitions find_definitions(const char* name);
