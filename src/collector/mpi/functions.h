// One wrapper serves all MPI functions, guided by a description of each.
#pragma once

#include "library.h"

enum { kMaxArguments = 12 };  // MPI_Sendrecv has this many.

enum Operation {
  kPlain,     // It has no peers.
  kExchange,  // It sends, receives or does both, at once or through a request.
  kPrepare,   // It makes a persistent request to send or receive.
  kProbe,
  kCollective,
  kStart,
  kComplete,
  kFreeRequest,
  kFinalize,
};

// How the bytes of a call follow from its count and its type.
enum SizeRule {
  kNoData,
  kBuffer,
  kEachPeer,  // The count, or an entry of the counts, for each rank that can be sent to.
  kEachMember,
  kEachNeighbour,
};

// The letters that describe arguments. A dot stands for an argument that the layer does not read.
enum Letter {
  kData = 'b',  // If this buffer is IN_PLACE, the capital letters give the size instead.
  kCount = 'n',
  kCounts = 'v',
  kType = 't',
  kTypes = 'w',
  kOtherCount = 'N',
  kOtherCounts = 'V',
  kOtherType = 'T',
  kOtherTypes = 'W',
  kDestination = 'd',
  kSendTag = 'g',
  kSource = 's',
  kReceiveTag = 'G',
  kRoot = 'r',
  kCommunicator = 'c',
  kNewCommunicator = 'o',
  kFreedCommunicator = 'x',
  kFile = 'f',
  kNewFile = 'O',
  kClosedFile = 'X',
  kWindow = 'y',
  kNewWindow = 'Y',
  kFreedWindow = 'z',
  kMessage = 'm',
  kStatus = 'S',
  kFlag = 'F',
  kNewRequest = 'q',
  kRequests = 'Q',
  kRequestCount = 'k',
  kDoneIndex = 'i',
  kDoneCount = 'K',
  kDoneIndices = 'I',
  kLetterLimit = 128,
};

#define NOT_WRAPPED(name, need)

enum FunctionIndex {
#define FUNCTION(name, need, operation, size_rule, letters) kFunction##name,
#include "pysample/collector/mpi_function_list.h"
#undef FUNCTION
  kFunctionCount
};

typedef int MpiFunction(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

// The arrays of two are for MPI_X, and for its twin MPI_X_c, whose counts have 64 bits.
struct Function {
  const char* name;
  enum Operation operation;
  enum SizeRule size_rule;
  const char* letters;
  MpiFunction* wrappers[2];
};

// What is filled in when a library first imports the function.
struct Binding {
  MpiFunction* next[2];          // MPI's own function, or that of another tool.
  uint8_t places[kLetterLimit];  // By letter: the argument's index plus 1, or 0.
  bool is_persistent;
};

extern const struct Function functions[kFunctionCount];
extern struct Binding bindings[kFunctionCount];
