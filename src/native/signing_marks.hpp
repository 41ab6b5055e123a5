#pragma once

#include <vector>

#include "pysample/native/module.hpp"

namespace pysample::native {

// On aarch64, a one-byte instruction in an unwind entry marks where the return address becomes
// signed, or stops being so. This gives the addresses of those bytes in the entry at `entry`.
// libunwind 1.6 rejects them, and the unwinder clears every signature anyway.
std::vector<Address> find_signing_marks(os::Memory& memory, Address entry);

}  // namespace pysample::native
