#include "binaries.hpp"

namespace pysample::sampler {

const Binary& Binaries::of(const Target& target, const native::Module& module) {
  const bool is_file = module.kind == native::Module::Kind::Elf;
  Binary& binary =
      binaries_[{module.path, module.inode, is_file ? module.fingerprint.bytes : module.jit_image}];
  os::ProcessMemory memory(target.pid);
  const bool is_interpreter = target.is_interpreter(module);
  if (!binary.symbols && !target.is_only_python(module)) {
    // The C library's lines tell a user nothing, and would cost 20 MB to hold.
    binary.symbols = std::make_unique<native::Symbols>(module, target.modules->files(), memory,
                                                       !module.is_c_library);
  }
  const bool may_have_methods = is_file && !module.is_c_library &&
                                (!module.name.starts_with("lib") ||
                                 module.name.find("python") != std::string::npos || is_interpreter);
  if (!binary.methods && may_have_methods) {
    const bool is_standard = module.path.find("/lib-dynload/") != std::string::npos;
    auto methods = cpython::find_method_names(memory, module, is_interpreter || is_standard);
    // If the process has gone meanwhile, the next one to show this binary gets a try.
    if (module.fingerprint.holds_in(memory)) binary.methods = std::move(methods);
  }
  return binary;
}

}  // namespace pysample::sampler
