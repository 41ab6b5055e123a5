// A process for unit tests: memory, a memory map, files and a clock that the test controls.
#pragma once

#include <sys/mman.h>

#include <algorithm>
#include <map>
#include <stdexcept>

#include "fake_elf.hpp"
#include "pysample/os/address_space.hpp"
#include "pysample/os/memory_copy.hpp"

namespace pysample::fake {

// Whole pages of bytes. Only pages that have been written to are readable.
class Memory final : public os::Memory {
 public:
  static constexpr Address kPage = 4096;

  void write(Address address, std::string_view bytes) {
    while (!bytes.empty()) {
      const std::size_t part = std::min<std::size_t>(bytes.size(), kPage - address % kPage);
      bytes.copy(&pages_[address / kPage][address % kPage], part);
      bytes.remove_prefix(part);
      address += part;
    }
  }
  template <typename T>
  void write_value(Address address, const T& value) {
    write(address, bytes_of(value));
  }
  void unmap(os::Range range) {
    pages_.erase(pages_.lower_bound(range.start / kPage),
                 pages_.lower_bound((range.end + kPage - 1) / kPage));
  }

  std::size_t read_some(Address address, void* target, std::size_t size) override {
    ++reads;
    std::size_t done = 0;
    while (done < size) {
      const auto page = pages_.find((address + done) / kPage);
      if (page == pages_.end()) break;
      const std::size_t offset = (address + done) % kPage;
      const std::size_t part = std::min<std::size_t>(size - done, kPage - offset);
      std::memcpy(static_cast<char*>(target) + done, &page->second[offset], part);
      done += part;
    }
    return done;
  }

  std::size_t reads = 0;

 private:
  std::map<Address, std::array<char, kPage>> pages_;
};

class Files final : public os::Files {
 public:
  [[nodiscard]] os::FileDescriptor open(const std::string& absolute_path) const override {
    ++opens;
    const auto found = contents.find(absolute_path);
    if (found == contents.end()) return {};
    os::FileDescriptor file(::memfd_create("fake", MFD_CLOEXEC));
    const std::string& bytes = found->second;
    if (::pwrite(file.get(), bytes.data(), bytes.size(), 0) != std::ssize(bytes))
      throw std::runtime_error("cannot make a file in memory");
    return file;
  }
  [[nodiscard]] os::FileDescriptor open_mapped(const std::string& absolute_path) const override {
    return open(absolute_path);
  }
  [[nodiscard]] const std::string& executable_path() const override { return program; }

  std::map<std::string, std::string> contents;  // By path.
  std::string program = "/bin/program";
  mutable std::size_t opens = 0;
};

// One call on a stack.
struct Call {
  Address function;
  Address pc;  // Within the function, right after a call instruction.
  std::uint8_t frame_bytes;
};

// A library or JIT object, as loaded.
struct Library {
  Elf elf;
  Address base;

  [[nodiscard]] Address function(const std::string& name) const {
    const auto found = std::ranges::find(elf.functions, name);
    if (found == elf.functions.end()) throw std::invalid_argument("no function " + name);
    return base + Elf::kCode + (found - elf.functions.begin()) * Elf::kFunctionBytes;
  }
  // `offset` must be a multiple of 4, from 8 to 60.
  [[nodiscard]] Call call(const std::string& name, Address offset = 8) const {
    return {function(name), function(name) + offset, elf.frame_bytes};
  }
  [[nodiscard]] Address data() const { return base + Elf::kData; }
  [[nodiscard]] os::Range range() const { return {base, base + Elf::kSize}; }
};

// The registers and the stack of a thread that is in `calls`, innermost first.
struct Stack {
  static constexpr Address kUsualStart = 0x7FFF'0000'0000;

  explicit Stack(const std::vector<Call>& calls, Address stack_pointer = kUsualStart)
      : start(stack_pointer) {
    registers.pc = calls.front().pc;
    registers.set(os::kArchitecture.stack_pointer, start);
    for (std::size_t depth = 0; depth < calls.size(); ++depth) {
      bytes.append(calls[depth].frame_bytes - sizeof(Address), '\0');
      bytes += bytes_of(depth + 1 < calls.size() ? calls[depth + 1].pc : Address{0});
    }
  }
  [[nodiscard]] os::StackCopy copy() const { return {start, std::as_bytes(std::span(bytes))}; }

  Address start;
  os::Registers registers;
  std::string bytes;
};

class AddressSpace final : public os::AddressSpace {
 public:
  Memory& memory() override { return memory_; }
  [[nodiscard]] TimePoint now() const override { return time; }
  [[nodiscard]] const Files& files() const override { return files_; }
  Files& files() { return files_; }

  std::optional<std::vector<os::Mapping>> read_code_mappings() override {
    ++map_reads;
    time += map_read_time;
    if (!is_map_readable) return std::nullopt;
    std::vector<os::Mapping> mappings;
    mappings.reserve(mappings_.size());
    for (const auto& entry : mappings_) mappings.push_back(entry.second);
    if (after_next_map_read) std::exchange(after_next_map_read, {})();
    return mappings;
  }

  // Tasks wait until the test runs them.
  bool post(FileWork task) override {
    if (accepts_tasks) tasks.push_back(std::move(task));
    return accepts_tasks;
  }
  void run_tasks() {
    for (const FileWork& task : std::exchange(tasks, {})) task(files_);
  }

  // Writes the file and maps it at `base`, in place of what was there. Unless `inode` is given,
  // each path has an inode of its own.
  Library load(const std::string& path, Address base, Elf elf, std::uint64_t inode = 0) {
    if (inode == 0) inode = std::hash<std::string>()(path) | 1U;
    Library library{std::move(elf), base};
    unmap(library.range());
    memory_.write(base, files_.contents[path] = library.elf.image());
    map({{base, base + Elf::kCode}, 0, inode, false, path});
    map({{base + Elf::kCode, base + Elf::kData}, Elf::kCode, inode, true, path});
    return library;
  }

  // A library like LLVM's, whose data() is the descriptor of GDB's JIT interface.
  Library load_compiler(Address base) {
    return load(
        "/lib/libllvmlite.so", base,
        {.build_id = "llvm", .functions = {"compile"}, .variable = "__jit_debug_descriptor"});
  }

  // Puts an object into anonymous memory at `base`, and at the front of the compiler's list. Its
  // entry in the list is at its data(). `image_bytes` is the size that the entry states.
  Library compile(const Library& compiler, Address base, Elf elf,
                  std::size_t image_bytes = Elf::kSize) {
    constexpr Address kFirstEntryOffset = 16;
    Library object{std::move(elf), base};
    const Address head = compiler.data() + kFirstEntryOffset;
    memory_.write(base, object.elf.image(base));
    memory_.write(object.data(), bytes_of(memory_.pointer(head), Address{0}, base, image_bytes));
    memory_.write_value(head, object.data());
    map({.range = {base + Elf::kCode, base + Elf::kData}, .executable = true});
    return object;
  }

  void map(const os::Mapping& mapping) { mappings_[mapping.range.start] = mapping; }
  void unmap(os::Range range) {
    memory_.unmap(range);
    mappings_.erase(mappings_.lower_bound(range.start), mappings_.lower_bound(range.end));
  }

  TimePoint time = TimePoint(std::chrono::hours(1));
  std::chrono::nanoseconds map_read_time{};
  std::size_t map_reads = 0;
  bool is_map_readable = true;
  // What the process does right after the next reading of its memory map.
  std::function<void()> after_next_map_read;
  bool accepts_tasks = true;
  std::vector<FileWork> tasks;

 private:
  Memory memory_;
  Files files_;
  std::map<Address, os::Mapping> mappings_;
};

}  // namespace pysample::fake
