// The parts of the report's JSON that tell of MPI.
#pragma once

#include "json.hpp"

namespace pysample::reporting {

// Adds the method, the split into waiting and transfer, and the size to a row of `mpi`.
Json with_mpi_cost(Json entry, const analysis::CallRow& row);
// Adds to the lists `mpi_calls` and `message_sizes`.
void add_mpi_counts(const analysis::Job& job, const Json& job_id, Json& result);
// Each entry begins with the keys of `common`.
void add_waits(const analysis::Waits& waits, const Json& common, Json& result);
// The rows of `messages`, as text, each with a comma before it. There may be millions of them, and
// as Json they would take ten times the memory.
void append_messages(const analysis::Job& job, const Json& job_id, std::string& text);

}  // namespace pysample::reporting
