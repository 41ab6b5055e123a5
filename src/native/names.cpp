#include "pysample/native/names.hpp"

#include <cxxabi.h>

#include <algorithm>
#include <array>
#include <cctype>
#include <charconv>
#include <cstdlib>
#include <memory>

#include "rust_names.hpp"

namespace pysample::native {
namespace {

constexpr auto kNowhere = std::string_view::npos;

bool is_lower(char letter) { return std::islower(static_cast<unsigned char>(letter)) != 0; }
bool is_upper(char letter) { return std::isupper(static_cast<unsigned char>(letter)) != 0; }

bool consume(std::string_view& text, std::string_view prefix) {
  if (!text.starts_with(prefix)) return false;
  text.remove_prefix(prefix.size());
  return true;
}

void drop_suffix(std::string_view& text, std::string_view suffix) {
  if (text.ends_with(suffix)) text.remove_suffix(suffix.size());
}

// Compilers name their copies and parts of a function f.cold, f.isra.0, f.lto_priv.1 and so on.
std::string_view without_clone_suffix(std::string_view symbol) {
  for (const std::string_view suffix : {".cold", ".warm", ".isra", ".part", ".constprop",
                                        ".lto_priv", ".llvm.", ".localalias", ".__uniq"}) {
    symbol = symbol.substr(0, symbol.find(suffix, 1));
  }
  return symbol;
}

void drop_parameters(std::string& name) {
  const std::size_t close = name.rfind(')');
  if (close == kNowhere || name.find_first_of(":>}", close) != kNowhere) return;
  int depth = 0;
  for (std::size_t at = close; at > 0; --at) {
    depth += name[at] == ')' ? 1 : 0;
    if (name[at] == '(' && --depth == 0) {
      name.resize(at);
      return;
    }
  }
}

std::optional<std::string> from_cpp(std::string_view symbol) {
  if (!symbol.starts_with("_Z")) return std::nullopt;
  const std::unique_ptr<char, decltype(&std::free)> demangled(
      abi::__cxa_demangle(std::string(symbol).c_str(), nullptr, nullptr, nullptr), std::free);
  if (!demangled) return std::nullopt;
  std::string name = demangled.get();
  for (auto at = name.find("[abi:"); at != kNowhere; at = name.find("[abi:", at)) {
    name.erase(at, std::min(name.find(']', at), name.size()) - at + 1);
  }
  drop_parameters(name);
  return name;
}

// CPyDef_Grid___relax is the body of Grid.relax, and CPyPy_Grid___relax unpacks its arguments.
// Three underscores stand for a dot, unless "3_" follows them.
std::optional<std::string> from_mypyc(std::string_view symbol) {
  if (!consume(symbol, "CPyDef_") && !consume(symbol, "CPyPy_")) return std::nullopt;
  if (symbol.ends_with("__top_level__")) return "<module>";
  std::string name;
  while (!symbol.empty()) {
    if (consume(symbol, "___3_")) {
      name += "___";
    } else if (!name.empty() && name.back() != '.' && consume(symbol, "___")) {
      name += '.';
    } else {
      name += symbol.front();
      symbol.remove_prefix(1);
    }
  }
  return name;
}

// __pyx_pw_6mpi4py_3MPI_4Comm_281bcast: scopes with their lengths, a serial number, the name.
std::optional<std::string> from_cython(std::string_view symbol, std::string_view library) {
  if (symbol.starts_with("__pyx_fuse_"))
    symbol.remove_prefix(std::min(symbol.size(), symbol.find("__pyx_", 1)));
  // A class's slots have no name of their own after that of the class.
  const char* slot = consume(symbol, "__pyx_tp_dealloc_") ? ".__dealloc__"
                     : consume(symbol, "__pyx_tp_new_") || consume(symbol, "__pyx_tp_vectorcall_")
                         ? ".__new__"
                         : "";
  const bool is_numbered =
      consume(symbol, "__pyx_pw_") || consume(symbol, "__pyx_pf_") || consume(symbol, "__pyx_gb_");
  if (*slot == '\0' && !is_numbered && !consume(symbol, "__pyx_f_") &&
      !consume(symbol, "__pyx_getprop_"))
    return std::nullopt;
  const std::string_view module = library.substr(0, library.find('.'));
  std::string name;
  for (;;) {
    std::size_t length = 0;
    const char* end = std::from_chars(symbol.data(), symbol.data() + symbol.size(), length).ptr;
    if (end == symbol.data()) break;
    symbol.remove_prefix(static_cast<std::size_t>(end - symbol.data()));
    if (length == 0 || length + 1 >= symbol.size() || symbol[length] != '_') break;
    const std::string_view scope = symbol.substr(0, length);
    // A serial number can look like a length, as in 3sum_squares. Only the first function of a
    // scope has no serial number, so a scope that no digit follows must be the module or look like
    // a class.
    const bool more_follows = std::isdigit(static_cast<unsigned char>(symbol[length + 1])) != 0;
    if (is_numbered && !more_follows && scope != module && !is_upper(scope.front())) break;
    name.append(scope).push_back('.');
    if (scope == module) name.clear();
    symbol.remove_prefix(length + 1);
  }
  return name + std::string(symbol) + slot;
}

// gfortran's __solver_MOD_step.
std::optional<std::string> from_fortran(std::string_view symbol) {
  constexpr std::string_view kSeparator = "_MOD_";
  const std::size_t at = symbol.find(kSeparator);
  if (!symbol.starts_with("__") || at == kNowhere || at <= 2) return std::nullopt;
  return std::string(symbol.substr(2, at - 2)) +
         "::" + std::string(symbol.substr(at + kSeparator.size()));
}

}  // namespace

std::string readable_name(std::string_view symbol, std::string_view library) {
  // Rust writes ".." for "::", so a part of its symbol can look like a compiler's suffix.
  if (auto name = rust::demangle(symbol)) return *name;
  symbol = without_clone_suffix(symbol);
  consume(symbol, "__gufunc__.");  // numba's wrapper of a vectorised function.
  if (auto name = from_cpp(symbol)) {
    // Cython that is compiled as C++ is mangled twice.
    return from_cython(*name, library).value_or(*name);
  }
  if (auto name = from_cython(symbol, library)) return *name;
  if (auto name = from_mypyc(symbol)) return *name;
  return from_fortran(symbol).value_or(std::string(symbol));
}

std::string numba_loop_name(std::string_view owner) {
  const std::string wrapper = readable_name(owner, "");
  std::string_view function = wrapper;
  return std::string(consume(function, "cpython::") ? function : "numba") + "::<parallel loop>";
}

bool is_mpi_library(std::string_view library) {
  // From version 6 on, Open MPI has all but its entry points in the second.
  return library.starts_with("libmpi") || library.starts_with("libopen_mpi");
}

std::optional<std::string> mpi_call_name(std::string_view symbol, std::string_view library) {
  symbol = without_clone_suffix(symbol);
  if (is_mpi_library(library)) {
    // MPI entry points reach these internal functions by a tail call, which leaves no frame.
    if (symbol == "ompi_mpi_finalize") return "MPI_Finalize";
    if (consume(symbol, "internal_")) return mpi_call_name("MPI_" + std::string(symbol), "");
  }
  consume(symbol, "P");
  const bool is_call = symbol.size() > 5 && symbol.starts_with("MPI_") && is_upper(symbol[4]) &&
                       std::any_of(symbol.begin(), symbol.end(), is_lower);
  if (!is_call) return std::nullopt;
  drop_suffix(symbol, "_c");
  return std::string(symbol);
}

}  // namespace pysample::native
