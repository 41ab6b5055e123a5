#include "fake_python.hpp"

#include <stdexcept>

namespace pysample::testing {
namespace {

using cpython::kAbsent;
using namespace std::string_literals;

constexpr Address kWord = sizeof(Address);
constexpr std::uint64_t kSubclassOfType = 1U << 31;
constexpr Address kTidInPthread = 720;  // As in glibc on x86-64.
constexpr Address kRootCFrame = 512;    // The one that lies inside the thread state.
constexpr Address kBeforeObject = 32;   // From 3.11, an instance's dict lies before the instance.
constexpr Address kTypeCall = 0x7000;   // It stands for tp_call of the interpreter's own types.

cpython::Layout fixed_layout(int minor) {
  FakeMemory unused;
  const auto layout = cpython::layout_of(minor, unused, 0);
  if (!layout) throw std::invalid_argument("this version's layout is read from the process");
  return *layout;
}

std::string caches(std::size_t count) { return std::string(2 * count, '\0'); }

}  // namespace

FakePython::FakePython(int minor) : runtime{.layout = fixed_layout(minor)}, minor_(minor) {
  runtime.interpreters = memory.allocate();
  runtime.gil_holder = runtime.interpreters + kWord;
  interpreter_ = memory.allocate();
  memory.write(runtime.interpreters, interpreter_);
  metatype_ = add_type("type", kTypeCall, kSubclassOfType);
  memory.write(metatype_ + layout.object.type(), metatype_);
}

Address FakePython::add_type(const std::string& name, Address call, std::uint64_t flags) {
  const Address type = add_object(metatype_);
  memory.write(type + layout.object.type_name(), add_c_string(name));
  memory.write(type + layout.object.type_call(), call);
  memory.write(type + layout.object.type_flags(), flags);
  return type;
}

Address FakePython::named_type(const std::string& name, Address call) {
  if (!types_.contains(name)) types_[name] = add_type(name, call);
  return types_[name];
}

Address FakePython::add_object(Address type) {
  const Address object = memory.allocate() + kBeforeObject;
  memory.write(object + layout.object.type(), type);
  return object;
}

Address FakePython::add_c_string(const std::string& text) {
  const Address address = memory.allocate(text.size() + 1);
  memory.write_bytes(address, text);
  return address;
}

void FakePython::write_str(Address object, const std::string& text) {
  constexpr std::uint32_t kCompactAscii = 1 | 8 | 16;
  memory.write(object + layout.object.length(), text.size());
  memory.write<std::uint32_t>(object + layout.object.text_state(),
                              kCompactAscii << layout.object.text_kind_shift);
  memory.write_bytes(object + layout.object.ascii_text, text + '\0');
}

Address FakePython::add_str(const std::string& text) {
  const Address object = memory.allocate(layout.object.ascii_text + text.size() + 1);
  memory.write(object + layout.object.type(), named_type("str"));
  write_str(object, text);
  return object;
}

Address FakePython::add_bytes(const std::string& bytes) {
  const Address object = add_object(named_type("bytes"));
  memory.write(object + layout.object.length(), bytes.size());
  memory.write_bytes(object + layout.object.bytes_data(), bytes);
  return object;
}

Address FakePython::add_instance(const std::string& attribute, Address value) {
  // A dict's keys: a header, eight one-byte indices, and then one entry of hash, key and value.
  const Address keys = memory.allocate();
  const Address header = minor_ < 11 ? 40 : 32;
  if (minor_ < 11) {
    memory.write(keys + 8, 8);  // dk_size
  } else {
    memory.write<std::uint8_t>(keys + 9, 3);  // dk_log2_index_bytes
  }
  memory.write(keys + header - kWord, 1);  // dk_nentries
  memory.write(keys + header + 2 * kWord, add_str(attribute));
  memory.write(keys + header + 3 * kWord, value);
  const Address dict = add_object(named_type("dict"));
  memory.write(dict + layout.object.dict_keys(), keys);

  const Address type = named_type("Instance");
  const Address instance = add_object(type);
  const cpython::Offset dict_offset =
      minor_ < 11 ? layout.object.header : layout.object.managed_dict;
  memory.write(type + layout.object.type_dict_offset(), dict_offset);
  memory.write(instance + dict_offset, dict);
  return instance;
}

Address FakePython::add_built_in(const std::string& name, Address function, Address self) {
  const Address definition = memory.allocate();
  memory.write(definition, add_c_string(name));
  memory.write(definition + kWord, function);
  const Address object = add_object(named_type("builtin_function_or_method", kTypeCall));
  memory.write(object + layout.object.header, definition);
  memory.write(object + layout.object.built_in_self(),
               self != 0 ? self : add_object(named_type("module")));
  return object;
}

std::string FakePython::bytecode() const {
  const std::string load_fast = "\x7c\x00"s;
  const std::string load_const = "\x64\x00"s;
  const std::string return_value = "\x53\x00"s;
  if (minor_ < 11) {
    const std::string call = "\x83\x01"s;
    return load_fast + load_fast + load_const + call + call + return_value;
  }
  const std::string resume = "\x97\x00"s;
  const std::string load = "\x02\x00"s + load_fast;  // With PUSH_NULL.
  const std::string call =
      minor_ == 11 ? "\xa6\x01"s + caches(1) + "\xab\x01"s + caches(4) : "\xab\x01"s + caches(3);
  return resume + load + load + load_const + call + call + return_value;
}

std::uint32_t FakePython::inner_call() const { return minor_ < 11 ? 6 : 12; }

Address FakePython::add_code(const std::string& name, const std::string& file,
                             std::uint32_t first_line) {
  const auto& shape = layout.code;
  // From 3.11, each entry covers eight instructions: the first goes one line on, the others stay.
  const std::string lines = minor_ < 11 ? "\x00\x01"s : "\xef\x02\xef\x00\xef\x00"s;
  const Address code = add_object(named_type("code"));
  memory.write(code + shape.name, add_str(""));
  memory.write(code + shape.file, add_str(file));
  memory.write(code + shape.lines, add_bytes(lines));
  memory.write<std::uint32_t>(code + shape.first_line, first_line);
  memory.write<std::uint32_t>(code + shape.stack_size(), 5);
  if (shape.bytecode == kAbsent) {
    memory.write(code + shape.bytecode_object, add_bytes(""));
  } else {
    memory.write(code + shape.exception_table, add_bytes(""));
    memory.write<std::uint32_t>(code + shape.local_count, kLocalCount);
  }
  replace_code(code, name, bytecode());
  return code;
}

void FakePython::replace_code(Address code, const std::string& name, const std::string& bytecode) {
  const auto& shape = layout.code;
  write_str(memory.pointer(code + shape.name), name);
  if (shape.serial != kAbsent) memory.write<std::uint32_t>(code + shape.serial, ++serial_);
  if (shape.bytecode == kAbsent) {
    const Address bytes = memory.pointer(code + shape.bytecode_object);
    memory.write(bytes + layout.object.length(), bytecode.size());
    memory.write_bytes(bytes + layout.object.bytes_data(), bytecode);
  } else {
    memory.write(code + layout.object.length(), bytecode.size() / 2);
    memory.write_bytes(code + shape.bytecode, bytecode);
  }
}

FakePython::Thread FakePython::add_thread(pid_t tid) {
  Thread thread{tid, memory.allocate()};
  const Address head = interpreter_ + layout.interpreter.threads;
  memory.write(thread.state + layout.thread.next, memory.pointer(head));
  memory.write(head, thread.state);
  set_pthread(thread, tid);
  set_stated_tid(thread, tid);
  return_from_all(thread);
  tids_.insert(tid);
  reader.states().set_live_threads(tids_);
  return thread;
}

void FakePython::set_pthread(const Thread& thread, pid_t tid) {
  if (!pthreads_.contains(tid)) pthreads_[tid] = memory.allocate();
  memory.write<pid_t>(pthreads_[tid] + kTidInPthread, tid);
  memory.write(thread.state + layout.thread.pthread, pthreads_[tid]);
}

void FakePython::set_stated_tid(const Thread& thread, pid_t tid) {
  if (layout.thread.tid != kAbsent) memory.write<pid_t>(thread.state + layout.thread.tid, tid);
}

void FakePython::give_gil(const Thread& thread) {
  if (layout.thread.status == kAbsent) return memory.write(runtime.gil_holder, thread.state);
  memory.write<std::uint32_t>(thread.state + layout.thread.status, cpython::kThreadIsAttached);
}

void FakePython::link(Thread& thread, Address frame) {
  thread.frame = frame;
  if (layout.thread.cframe == kAbsent)
    return memory.write(thread.state + layout.thread.frame, frame);
  memory.write(thread.state + layout.thread.cframe, thread.cframe);
  memory.write(thread.cframe + layout.cframe.frame, frame);
}

Address FakePython::call_from_c(Thread& thread, Address code) {
  if (layout.thread.cframe != kAbsent) {
    const Address cframe = memory.allocate();
    memory.write(cframe + layout.cframe.previous, thread.cframe);
    thread.cframe = cframe;
  }
  if (layout.run_mark == cpython::RunMark::EntryFrame) {
    const Address entry = memory.allocate();
    memory.write(entry + layout.frame.previous, thread.frame);
    memory.write<std::uint8_t>(entry + layout.frame.owner, cpython::kOwnedByEvalLoop);
    link(thread, entry);
  }
  const Address frame = call_from_python(thread, code);
  if (layout.frame.is_entry != kAbsent) memory.write<bool>(frame + layout.frame.is_entry, true);
  return frame;
}

Address FakePython::call_from_python(Thread& thread, Address code) {
  const auto& shape = layout.frame;
  const Address frame = memory.allocate();
  memory.write(frame + shape.previous, thread.frame);
  memory.write(frame + shape.code, code);
  if (shape.state != kAbsent) memory.write<std::int8_t>(frame + shape.state, shape.executing);
  if (shape.value_stack != kAbsent) {
    memory.write(frame + shape.value_stack, frame + shape.locals + kLocalCount * kWord);
  }
  set_instruction(frame, code, inner_call());
  link(thread, frame);
  return frame;
}

void FakePython::return_from_all(Thread& thread) {
  thread.cframe = thread.state + kRootCFrame;
  link(thread, 0);
}

void FakePython::set_instruction(Address frame, Address code, std::uint32_t byte_offset) {
  if (layout.frame.instruction == kAbsent) {
    return memory.write<std::uint32_t>(frame + layout.frame.instruction_index, byte_offset);
  }
  memory.write(frame + layout.frame.instruction, code + layout.code.bytecode + byte_offset);
}

void FakePython::set_slot(Address frame, std::uint32_t slot, Address value) {
  memory.write(frame + layout.frame.locals + (kLocalCount + slot) * kWord, value);
}

cpython::PythonStack FakePython::read(pid_t tid, cpython::FrameHistory* history) {
  cpython::PythonStack stack;
  if (!reader.read(memory, memory, tid, stack, history)) throw std::runtime_error("refused");
  return stack;
}

bool FakePython::is_refused(pid_t tid) {
  cpython::PythonStack stack;
  return !reader.read(memory, memory, tid, stack);
}

std::vector<std::string> names_of(const cpython::PythonStack& stack) {
  std::vector<std::string> names;
  names.reserve(stack.frames.size());
  for (const auto& frame : stack.frames) names.push_back(frame.function->name);
  return names;
}

}  // namespace pysample::testing
