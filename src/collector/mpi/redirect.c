// Points the MPI imports of each loaded object at the layer's wrappers.
//
// The layer exports no MPI name. Programs such as mpi4py call any optional MPI function whose name
// resolves, and tell the kind of MPI by the names that exist, so exported wrappers would change
// what they do.
#include <errno.h>
#include <string.h>

#include "functions.h"
#include "table.h"

// The objects that the process started with are all visible to later ones, and come first.
static size_t first_objects;
static struct LoadCounts last_seen;
static size_t redirected_objects;
// Tools such as Darshan define PMPI_Init and its kin too, but none has a reason to define this.
static const char kMarkOfLibrary[] = "PMPI_Group_translate_ranks";
static struct Definitions library;
static bool has_given_up;

static void bind_function(size_t index, bool has_large_counts, uintptr_t next) {
  struct Binding* binding = &bindings[index];
  const char* letters = functions[index].letters;
  for (size_t place = 0; letters[place] != 0; ++place)
    binding->places[(size_t)letters[place]] = (uint8_t)(place + 1);
  binding->is_persistent = strstr(functions[index].name, "_init") != NULL;
  binding->next[has_large_counts] = (MpiFunction*)next;
}

struct ToolSearch {
  uintptr_t address;
  bool is_found;
};

// A tool passes its calls on to MPI under their names for profiling. A serial stand-in for MPI, as
// some solvers have, does not, and its handles would mean nothing to the real library.
static void look_for_tool(const struct Object* object, void* context) {
  struct ToolSearch* search = context;
  if (contains(object, search->address)) search->is_found = names_any(object, "PMPI_");
}

// The function that a call through the slot reaches, or 0 if that is in doubt, or if it is neither
// MPI's nor a tool's.
static uintptr_t target_of(const struct Object* object, const char* name, uintptr_t slot_value) {
  const struct Definitions found = find_definitions(name);
  const bool is_global = found.count > 0 && found.first.index < first_objects;
  const uintptr_t target = is_global ? found.address : address_in(&library.first, name);
  if (slot_value == target) return target;
  // Until its first call, a lazily bound slot points into the object's own code.
  if (contains(object, slot_value)) return is_global || found.count == 1 ? target : 0;
  struct ToolSearch search = {slot_value};
  visit_objects(0, look_for_tool, &search);
  return search.is_found ? slot_value : 0;
}

static void redirect_import(const struct Object* object, const char* name, uintptr_t* slot) {
  for (size_t index = 0; index < kFunctionCount; ++index) {
    const size_t length = strlen(functions[index].name);
    if (strncmp(name, functions[index].name, length) != 0) continue;
    const bool has_large_counts = strcmp(name + length, "_c") == 0;
    if (name[length] != 0 && !has_large_counts) continue;
    const uintptr_t target = target_of(object, name, *slot);
    // A wrapper has one function to call, so an object that calls another one is left alone.
    const uintptr_t bound = (uintptr_t)bindings[index].next[has_large_counts];
    if (target == 0 || (bound != 0 && bound != target)) return;
    bind_function(index, has_large_counts, target);
    write_slot(object, slot, (uintptr_t)functions[index].wrappers[has_large_counts]);
    return;
  }
}

static void redirect_object(const struct Object* object, void* unused) {
  (void)unused;
  if (object->index != library.first.index) visit_imports(object, "MPI_", redirect_import);
}

// Two libraries that both define MPI, as where one translates for the other, are not understood.
static bool accept_library(const struct Definitions* found) {
  if (!create_table(found->first.path)) return false;
  const bool is_known =
      found->count == 1 && (found->address == library.address || recognise_library(&found->first));
  if (!is_known) mark_incomplete();
  table->header.is_mpi_known |= is_known;
  __atomic_store_n(&table->header.magic, PYSAMPLE_MPI_TABLE_MAGIC, __ATOMIC_RELEASE);
  return is_known;
}

static void redirect_new_objects(void) {
  const struct LoadCounts now = count_loads();
  if (first_objects == 0) first_objects = now.objects;
  if (now.loads == last_seen.loads) return;
  // An unloaded object changes the indices. An import that has been redirected is left as it is.
  if (now.unloads != last_seen.unloads) redirected_objects = 0;
  last_seen = now;

  const struct Definitions found = find_definitions(kMarkOfLibrary);
  if (found.count == 0) return;
  has_given_up = !accept_library(&found);
  if (has_given_up) return;
  // A library that has been loaded anew has its functions elsewhere.
  for (size_t index = 0; found.address != library.address && index < kFunctionCount; ++index)
    memset(bindings[index].next, 0, sizeof bindings[index].next);
  library = found;
  visit_objects(redirected_objects, redirect_object, NULL);
  redirected_objects = now.objects;
}

// The start-up code of each program and library calls this name if it exists, for gprof's sake. The
// dynamic linker has then relocated all new objects, and holds its lock. A wrapper of dlopen would
// serve too, but would change the folders in which dlopen searches.
// NOLINTNEXTLINE(bugprone-reserved-identifier,readability-identifier-naming,cert-dcl*)
__attribute__((visibility("default"))) void __gmon_start__(void) {
  if (has_given_up) return;
  const int error = errno;
  redirect_new_objects();
  errno = error;
}
