#include "library.h"

#include <string.h>

struct Library mpi;
static struct Object owner_of_types;  // Only for Open MPI.

// The constants below are those of each family's mpi.h, which its binary interface fixes.
static const struct Library kStandardAbi = {.handle_bytes = sizeof(void*),
                                            .status_bytes = 32,
                                            .world = 0x101,
                                            .null_communicator = 0x100,
                                            .null_type = 0x200,
                                            .byte_type = 0x247,
                                            .in_place = 1,
                                            .any_source = -1,
                                            .no_process = -3,
                                            .cartesian = 211,
                                            .graph = 212,
                                            .distributed_graph = 213};

static const struct Library kMpich = {.handle_bytes = sizeof(int),
                                      .status_bytes = 20,
                                      .source_in_status = 8,
                                      .world = 0x44000000,
                                      .null_communicator = 0x04000000,
                                      .null_type = 0x0C000000,
                                      .byte_type = 0x4C00010D,
                                      .in_place = (Word)-1,
                                      .no_status = 1,
                                      .any_source = -2,
                                      .no_process = -1,
                                      .cartesian = 2,
                                      .graph = 1,
                                      .distributed_graph = 3};

// Open MPI's handles are the addresses of its variables. A program may have its own copies of
// those, and then the program's copies are the ones in use. From version 6 on, the variables are in
// another library than the functions. Without them, `byte_type` is 0.
static struct Library open_mpi(void) {
  return (struct Library){.handle_bytes = sizeof(void*),
                          .status_bytes = 24,
                          .size_in_status = 16,
                          .error_in_status = 8,
                          .error_in_status_code = 18,
                          .fills_status_of_exchange = true,
                          .world = find_definitions("ompi_mpi_comm_world").address,
                          .null_communicator = find_definitions("ompi_mpi_comm_null").address,
                          .null_type = find_definitions("ompi_mpi_datatype_null").address,
                          .byte_type = find_definitions("ompi_mpi_byte").address,
                          .in_place = 1,
                          .any_source = -1,
                          .no_process = -2,
                          .cartesian = 1,
                          .graph = 2,
                          .distributed_graph = 3};
}

static bool find_functions(const struct Object* library, struct Library* found) {
  const struct {
    void* field;
    const char* name;
  } wanted[] = {{&found->initialized, "PMPI_Initialized"},
                {&found->finalized, "PMPI_Finalized"},
                {&found->comm_size, "PMPI_Comm_size"},
                {&found->comm_rank, "PMPI_Comm_rank"},
                {&found->comm_test_inter, "PMPI_Comm_test_inter"},
                {&found->comm_remote_size, "PMPI_Comm_remote_size"},
                {&found->comm_call_errhandler, "PMPI_Comm_call_errhandler"},
                {&found->comm_group, "PMPI_Comm_group"},
                {&found->comm_remote_group, "PMPI_Comm_remote_group"},
                {&found->group_translate_ranks, "PMPI_Group_translate_ranks"},
                {&found->group_free, "PMPI_Group_free"},
                {&found->type_size, "PMPI_Type_size_x"},
                {&found->get_elements, "PMPI_Get_elements_x"},
                {&found->topo_test, "PMPI_Topo_test"},
                {&found->cartdim_get, "PMPI_Cartdim_get"},
                {&found->graph_neighbors_count, "PMPI_Graph_neighbors_count"},
                {&found->dist_graph_neighbors_count, "PMPI_Dist_graph_neighbors_count"}};
  for (size_t index = 0; index < sizeof wanted / sizeof *wanted; ++index) {
    const uintptr_t address = address_in(library, wanted[index].name);
    if (address == 0) return false;
    memcpy(wanted[index].field, &address, sizeof address);
  }
  return true;
}

bool recognise_library(const struct Object* library) {
  struct Library found;
  // The library's constructors may not have run yet, so it is told by its names and never called.
  if (strstr(basename(library->path), "libmpi_abi") != NULL) {
    found = kStandardAbi;
  } else if (address_in(library, "MPIR_Dup_fn") != 0) {
    found = kMpich;
  } else {
    found = open_mpi();
    // Version 5, the first with sessions, raises such an error itself when it gets statuses.
    if (address_in(library, "PMPI_Session_init") != 0) found.error_in_status = 0;
    owner_of_types = find_definitions("ompi_mpi_packed").first;
  }
  if (found.byte_type == 0 || !find_functions(library, &found)) return false;
  mpi = found;
  return true;
}

// The standard ABI's are small numbers, MPICH's have the upper byte of MPI_BYTE, and Open MPI's are
// variables of the library.
bool is_predefined_type(Word type) {
  enum { kStandardAbiLimit = 0x400, kMpichKindShift = 24 };
  if (mpi.handle_bytes == sizeof(int))
    return type >> kMpichKindShift == mpi.byte_type >> kMpichKindShift;
  return type < kStandardAbiLimit || contains(&owner_of_types, type);
}
