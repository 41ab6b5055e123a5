#include "binaries.hpp"

namespace pysample::recorder {

namespace {

// Short-lived children mostly load the libraries that earlier ones had, so some are worth keeping.
constexpr std::size_t kMaxUnusedBinaries = 256;

}  // namespace

void Binaries::drop_unused() {
  if (binaries_.size() < count_after_drop_ + kMaxUnusedBinaries) return;
  std::erase_if(binaries_, [](const auto& entry) { return entry.second.use_count() == 1; });
  count_after_drop_ = binaries_.size();
}

std::shared_ptr<Binary> Binaries::of(const Target& target, const native::Module& module) {
  const bool is_file = module.kind == native::Module::Kind::Elf;
  const bool is_interpreter = target.is_interpreter(module);
  auto& shared = binaries_[{module.path, module.inode,
                            is_file ? module.fingerprint.bytes : module.jit_image, is_interpreter}];
  if (!shared) shared = std::make_shared<Binary>();
  Binary& binary = *shared;
  os::Memory& memory = target.space->memory();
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
    // If the process has ended meanwhile, the names are read again from the next process that has
    // this binary.
    if (module.fingerprint.holds_in(memory)) binary.methods = std::move(methods);
  }
  return shared;
}

}  // namespace pysample::recorder
