#include "functions.h"

#include "call.h"

_Static_assert((int)kFunctionCount <= (int)kMpiFunctions, "The table has no room for a function.");

// These can be the shortest calls of all. Each gets its own copy of the layer's code, from which
// the compiler drops every test of what kind of function it is.
__attribute__((flatten)) static MpiFunction wrap_Send, wrap_Send_c, wrap_Recv, wrap_Recv_c;

// A wrapper takes and passes on as many arguments as any function has. Those beyond the function's
// own are whatever lies in the registers and on the stack, and nobody looks at them.
#define WRAPPER(wrapper, index, has_large_counts)                                            \
  static int wrapper(Word a, Word b, Word c, Word d, Word e, Word f, Word g, Word h, Word i, \
                     Word j, Word k, Word l) {                                               \
    Word arguments[kMaxArguments] = {a, b, c, d, e, f, g, h, i, j, k, l};                    \
    return intercept(index, has_large_counts, arguments);                                    \
  }
#define FUNCTION(name, need, operation, size_rule, letters) \
  WRAPPER(wrap_##name, kFunction##name, false)              \
  WRAPPER(wrap_##name##_c, kFunction##name, true)
#include "pysample/collector/mpi_function_list.h"
#undef FUNCTION

const struct Function functions[kFunctionCount] = {
#define FUNCTION(name, need, operation, size_rule, letters) \
  {"MPI_" #name, operation, size_rule, letters, {wrap_##name, wrap_##name##_c}},
#include "pysample/collector/mpi_function_list.h"
#undef FUNCTION
};

struct Binding bindings[kFunctionCount];
