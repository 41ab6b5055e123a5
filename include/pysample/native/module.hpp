#pragma once

#include <memory>
#include <string>
#include <tuple>
#include <vector>

#include "pysample/os/memory.hpp"

namespace pysample::native {

using os::Address;
using os::Range;

struct Segment {
  Range range;
  std::size_t initialised_size = 0;  // The rest starts as zeros.
  bool executable = false;
  bool writable = false;
};

// Bytes that tell a module from another one loaded later at the same address.
struct Fingerprint {
  Address address = 0;
  std::string bytes;

  [[nodiscard]] bool holds_in(os::Memory& memory) const;
  bool operator==(const Fingerprint&) const = default;
};

// A program, a library or a piece of JIT code, as loaded. It never changes once made.
struct Module {
  enum class Kind {
    Elf,
    JitObject,  // Registered through GDB's JIT interface.
    Anonymous,  // Code of unknown origin. A perf map may name it.
  };
  Kind kind = Kind::Elf;
  std::string path;
  std::string name;
  std::uint64_t inode = 0;
  bool is_program = false;
  bool is_c_library = false;  // libc or one of its companions, which are never unloaded.
  Address bias = 0;           // Run-time address less the address in the file.
  std::vector<Segment> segments;
  Address entry_point = 0;
  Address dynamic = 0;
  Address unwind_index = 0;  // .eh_frame_hdr
  Range unwind_entries;      // .eh_frame, for JIT objects, which have no index.
  Fingerprint fingerprint;
  std::uint64_t fingerprint_offset = 0;  // In the file.
  std::string build_id;
  std::string jit_image;
  std::string loop_owner;  // The symbol of the function that numba made this object's loops for.

  // Equal for two Modules that were read from the same loaded library. An Identity holds references
  // to this module's fields.
  using Identity =
      std::tuple<Address, std::uint64_t, const std::string&, Address, const std::string&>;
  [[nodiscard]] Identity identity() const {
    return {bias, inode, path, fingerprint.address, fingerprint.bytes};
  }

  [[nodiscard]] bool is_greenlet_library() const {
    return name.starts_with("_greenlet.") || name.starts_with("greenlet.");
  }
  [[nodiscard]] const Segment* segment_at(Address address) const;
  [[nodiscard]] bool has_code_at(Address address) const;
};

// Reads a module from the ELF headers in the process's memory, which works even if the file was
// deleted. `header` is the address of the file's first page. `code` is the address of any
// executable mapping of the file, and `code_offset` is that mapping's offset in the file.
std::unique_ptr<Module> read_elf_module(os::Memory& memory, Address header, Address code,
                                        std::uint64_t code_offset);

}  // namespace pysample::native
