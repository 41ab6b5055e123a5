#pragma once

#include "fake_address_space.hpp"
#include "pysample/native/process_unwinder.hpp"
#include "pysample/native/symbols.hpp"

namespace pysample::fake {

// A copy of the memory that has ever been read through it. Other reads go to the live process.
class Prediction final : public native::PredictedMemory, private os::Memory {
 public:
  explicit Prediction(os::Memory& live) : live_(live) {}

  void take() {
    for (auto& [place, bytes] : copies_) bytes = live_.bytes(place.first, place.second);
  }
  void forget() { copies_.clear(); }

  os::Memory& memory() override { return *this; }
  [[nodiscard]] std::uint64_t misses() const override { return misses_; }
  bool second_look_finds_same_calls() override {
    ++second_looks;
    if (before_second_look) before_second_look();
    take();
    return has_same_calls;
  }

  bool has_same_calls = true;
  std::function<void()> before_second_look;
  int second_looks = 0;

 private:
  std::size_t read_some(Address address, void* target, std::size_t size) override {
    const auto [copy, is_new] = copies_.try_emplace({address, size});
    if (is_new) {
      ++misses_;
      copy->second = live_.bytes(address, size);
    }
    return copy->second.copy(static_cast<char*>(target), size);
  }

  os::Memory& live_;
  std::map<std::pair<Address, std::size_t>, std::string> copies_;
  std::uint64_t misses_ = 0;
};

// A process with a program, and all that it takes to sample it.
struct SampledProcess {
  using Names = std::vector<std::string>;
  // Two places for libraries.
  static constexpr Address kHere = 0x10'0000, kThere = 0x20'0000;

  SampledProcess() { modules.refresh(); }

  // libNAME.so, with the one function NAME.
  Library load(const std::string& name, Address base, std::uint8_t frame_bytes = 16) {
    return space.load("/lib/lib" + name + ".so", base, {name, {name}, frame_bytes});
  }

  // Samples a thread that has gone from the program's start through `calls`, innermost first. The
  // process does `meanwhile` between the copy and the unwinding.
  Names sample(std::vector<Call> calls, const std::function<void()>& meanwhile = {}) {
    calls.push_back(program.call("start"));
    const Stack thread(calls);
    prediction.take();
    if (meanwhile) meanwhile();
    const auto unwound =
        unwinder.unwind(thread.registers, thread.copy(), beyond, prediction, stack);
    Names names;
    for (const native::NativeFrame& frame : stack.frames) {
      if (!frame.location.module->is_program) names.push_back(name_of(frame.location));
    }
    if (!native::is_whole(unwound)) names.emplace_back("cut");
    return names;
  }

  // Naming is the recording thread's work, so the files that it opens are not counted.
  std::string name_of(const native::Location& location) {
    const native::Module& module = *location.module;
    const std::size_t opens = space.files().opens;
    const native::Symbols symbols(module, space.files(), space.memory(), false);
    space.files().opens = opens;
    return module.name + ":" + symbols.name_at(location.pc - module.bias);
  }

  AddressSpace space;
  const Library program = space.load("/bin/program", 0x1'0000, {"program", {"start"}});
  native::ModuleMap modules{space};
  native::ProcessUnwinder unwinder{modules,
                                   [](const native::Module& module) { return module.is_program; }};
  Prediction prediction{space.memory()};
  os::Memory* beyond = nullptr;
  native::NativeStack stack;
};

}  // namespace pysample::fake
