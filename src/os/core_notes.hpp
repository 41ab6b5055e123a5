#pragma once

#include <string_view>

#include "pysample/os/core_file.hpp"

namespace pysample::os {

// Adds the facts of one note, of a type such as NT_PRSTATUS. Damaged and unknown notes add nothing.
void add_core_note(std::uint32_t type, std::string_view content, CoreNotes& notes);

}  // namespace pysample::os
