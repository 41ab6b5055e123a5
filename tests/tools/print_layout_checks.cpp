// usage: print_layout_checks MINOR
// Prints C that compiles only if the headers of CPython 3.MINOR agree with pysample's layout.
#include <fmt/format.h>

#include <string>

#include "pysample/cpython/layout.hpp"

namespace {

using namespace pysample::cpython;

void check(Offset offset, const char* type, const char* field) {
  if (offset == kAbsent) return;
  fmt::print("_Static_assert(offsetof({0}, {1}) == {2}, \"{0}.{1}\");\n", type, field, offset);
}

void check_size(std::size_t size, const char* type) {
  fmt::print("_Static_assert(sizeof({0}) == {1}, \"{0}\");\n", type, size);
}

void print_includes(int minor) {
  fmt::print("#define Py_BUILD_CORE 1\n#include <Python.h>\n#include <frameobject.h>\n");
  fmt::print("#include <stddef.h>\n");
  if (minor == 7) fmt::print("#include <internal/pystate.h>\n");
  if (minor >= 8) fmt::print("#include <pycore_pystate.h>\n");
  if (minor >= 9) fmt::print("#include <pycore_interp.h>\n");
  if (minor >= 11) fmt::print("#include <pycore_frame.h>\n");
}

void check_states(const Layout& layout, int minor) {
  check(layout.runtime.interpreters, "_PyRuntimeState", "interpreters.head");
  check(layout.runtime.gil, "_PyRuntimeState", "ceval.gil");
  check(layout.runtime.gil_holder, "_PyRuntimeState", "gilstate.tstate_current");
  check(layout.runtime.collecting, "_PyRuntimeState", "gc.collecting");
  if (minor >= 7) check_size(layout.gil_size, "struct _gil_runtime_state");
  check(layout.interpreter.next, "PyInterpreterState", "next");
  check(layout.interpreter.threads, "PyInterpreterState",
        minor >= 11 ? "threads.head" : "tstate_head");
  check(layout.interpreter.gil, "PyInterpreterState", "ceval.gil");
  check(layout.interpreter.collecting, "PyInterpreterState", "gc.collecting");
  if (minor >= 8)
    check(layout.collector_lists_before_flag, "struct _gc_runtime_state", "collecting");
  check(layout.thread.next, "PyThreadState", "next");
  check(layout.thread.frame, "PyThreadState", "frame");
  check(layout.thread.cframe, "PyThreadState", "cframe");
  check(layout.thread.pthread, "PyThreadState", "thread_id");
  check(layout.thread.tid, "PyThreadState", "native_thread_id");
  check(layout.thread.status, "PyThreadState", "_status");
}

void check_frames(const Layout& layout, int minor) {
  if (minor < 11) {
    check(layout.frame.previous, "PyFrameObject", "f_back");
    check(layout.frame.code, "PyFrameObject", "f_code");
    check(layout.frame.instruction_index, "PyFrameObject", "f_lasti");
    check(layout.frame.state, "PyFrameObject", minor == 10 ? "f_state" : "f_executing");
    check(layout.frame.locals, "PyFrameObject", "f_localsplus");
    check(layout.frame.value_stack, "PyFrameObject", "f_valuestack");
    return;
  }
  check(layout.cframe.frame, "_PyCFrame", "current_frame");
  check(layout.cframe.previous, "_PyCFrame", "previous");
  check(layout.frame.previous, "_PyInterpreterFrame", "previous");
  check(layout.frame.code, "_PyInterpreterFrame", "f_code");
  check(layout.frame.instruction, "_PyInterpreterFrame", "prev_instr");
  check(layout.frame.owner, "_PyInterpreterFrame", "owner");
  check(layout.frame.is_entry, "_PyInterpreterFrame", "is_entry");
  check(layout.frame.locals, "_PyInterpreterFrame", "localsplus");
  check(layout.frame.stack_top, "_PyInterpreterFrame", "stacktop");
  check(layout.frame.in_frame_object, "PyFrameObject", "f_frame");
  check(layout.coroutine.frame, "PyCoroObject", "cr_iframe");
  check(layout.coroutine.state, "PyCoroObject", "cr_frame_state");
}

void check_objects(const Layout& layout, int minor) {
  check(layout.code.file, "PyCodeObject", "co_filename");
  check(layout.code.name, "PyCodeObject", minor >= 11 ? "co_qualname" : "co_name");
  check(layout.code.lines, "PyCodeObject", minor >= 10 ? "co_linetable" : "co_lnotab");
  check(layout.code.first_line, "PyCodeObject", "co_firstlineno");
  check(layout.code.serial, "PyCodeObject", "co_version");
  check(layout.code.first_traceable, "PyCodeObject", "_co_firsttraceable");
  check(layout.code.bytecode, "PyCodeObject", "co_code_adaptive");
  check(layout.code.bytecode_object, "PyCodeObject", "co_code");
  check(layout.code.exception_table, "PyCodeObject", "co_exceptiontable");
  check(layout.code.local_count, "PyCodeObject", "co_nlocalsplus");
  check(layout.code.stack_size(), "PyCodeObject", "co_stacksize");
  check_size(layout.object.ascii_text, "PyASCIIObject");
  check_size(layout.object.compact_text, "PyCompactUnicodeObject");
  check(layout.object.text_state(), "PyASCIIObject", "state");
  check(layout.object.bytes_data(), "PyBytesObject", "ob_sval");
  check(layout.object.dict_keys(), "PyDictObject", "ma_keys");
  check(layout.object.type_dict_offset(), "PyTypeObject", "tp_dictoffset");
  check(layout.object.cached_keys, "PyHeapTypeObject", "ht_cached_keys");
}

void check_callables(const Layout& layout) {
  check(layout.object.type_call(), "PyTypeObject", "tp_call");
  check(layout.object.type_flags(), "PyTypeObject", "tp_flags");
  check(layout.object.type_base(), "PyTypeObject", "tp_base");
  check(layout.object.header, "PyCFunctionObject", "m_ml");
  check(layout.object.header, "PyMethodObject", "im_func");
  check(layout.object.built_in_self(), "PyCFunctionObject", "m_self");
  check(layout.object.descriptor_method(), "PyMethodDescrObject", "d_method");
  check(layout.object.descriptor_slot_function(), "PyWrapperDescrObject", "d_wrapped");
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(bugprone-exception-escape)
  const int minor = argc == 2 ? std::stoi(argv[1]) : 0;
  pysample::os::ProcessMemory unused(0);
  const auto layout = layout_of(minor, unused, 0);
  if (!layout) return 1;
  print_includes(minor);
  check_states(*layout, minor);
  check_frames(*layout, minor);
  check_objects(*layout, minor);
  check_callables(*layout);
}
