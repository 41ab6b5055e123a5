#include "frame_roles.hpp"

namespace pysample::analysis {
namespace {

using profile::Frame;
using profile::FrameKind;

bool is_function(const Frame& frame, Words files, Words names) {
  return std::ranges::count(names, plain_name(frame)) > 0 && holds_any(frame.file, files);
}

bool is_file_library(const Frame& frame) {
  return holds_any(frame.file, {"npyio", "/pandas/io/", "/polars/io/", "/h5py/", "/netCDF4/",
                                "/zarr/", "/tables/", "/scipy/io/", "/astropy/io/",
                                "/pyarrow/parquet", "/torch/serialization", "/csv.py", "/gzip.py",
                                "/shutil.py", "/tarfile.py", "/zipfile"}) ||
         is_function(frame, {"/json/__init__.py"}, {"load", "dump"}) ||
         (holds_any(frame.file, {"/polars/"}) &&
          starts_with_any(plain_name(frame), {"write_", "sink_"}));
}

bool compiles(const Frame& frame) {
  return is_function(frame, {"/numba/core/dispatcher.py", "/numba/np/ufunc/"},
                     {"_compile_for_args", "compile"}) ||
         is_function(frame, {"/jax/_src/"},
                     {"compile", "compile_or_get_cached", "lower_sharding_computation",
                      "trace_to_jaxpr", "trace_to_jaxpr_dynamic"}) ||
         is_function(frame, {"/torch/_dynamo/convert_frame.py"}, {"_compile"});
}

Roles python_roles(const Frame& frame) {
  // Tools such as compileall use importlib's other functions for their own work.
  if (frame.file == "<frozen site>" ||
      is_function(
          frame, {"<frozen importlib", "importlib/_bootstrap.py"},
          {"_find_and_load", "_find_and_load_unlocked", "_load_unlocked", "_handle_fromlist"}))
    return kImport;
  if (compiles(frame)) return kCompiler;
  if (is_function(frame, {"/torch/_dynamo/eval_frame.py"}, {"compile_wrapper", "_fn"}))
    return kTorchCompile;
  return is_file_library(frame) ? kIoLibrary : kNoRole;
}

Roles c_library_roles(std::string_view name) {
  for (const std::string_view prefix : {"__GI_", "__", "_", "libc_"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  if (name == "sched_yield") return kYield;
  if (starts_with_any(name, {"memcpy", "memmove"})) return kAllocation | kCopy;
  if (name.starts_with("process_vm_")) return kCopy;
  if (starts_with_any(name, {"memset", "malloc", "calloc", "realloc", "mmap", "mremap"}))
    return kAllocation;
  if (starts_with_any(name, {"read", "pread", "write", "pwrite", "fread", "fwrite", "fflush",
                             "recv", "send", "copy_file_range"}))
    return kIoCall;
  const bool is_upkeep =
      starts_with_any(name, {"fsync", "fdatasync", "msync", "open", "fopen", "close", "stat",
                             "fstat", "lstat", "xstat", "fxstat", "getdents", "unlink", "rename",
                             "mkdir", "ftruncate", "connect", "flock"});
  return is_upkeep ? kIoCall | kFileUpkeep : 0;
}

bool waits_for_gpu(std::string_view name) {
  const bool is_nccl = name.size() > 4 && name.starts_with("nccl") &&
                       std::isupper(static_cast<unsigned char>(name[4])) != 0;
  if (is_nccl) return true;
  for (const std::string_view prefix : {"cuda", "cu", "hip"}) {
    if (!name.starts_with(prefix)) continue;
    // Freeing device memory waits for the device too.
    return starts_with_any(name.substr(prefix.size()),
                           {"Memcpy", "DeviceSynchronize", "StreamSynchronize", "EventSynchronize",
                            "CtxSynchronize", "Free", "MemFree"});
  }
  return false;
}

Roles builtin_roles(const Frame& frame) {
  if (frame.name == "<built-in method time.sleep>") return kTimer;
  if (holds_any(frame.name, {" builtins.sum>", " builtins.min>", " builtins.max>",
                             " builtins.sorted>", " math.", "of 'list' ", "of 'dict' ", "of 'set' ",
                             "of 'str' ", "of 'bytes' ", "of 're.Pattern' "})) {
    return kComputes;
  }
  if (holds_any(frame.name, {"StringIO", "BytesIO"})) return 0;
  // A gap beneath one of these calls hides the frame of the C library that would show the I/O.
  if (holds_any(frame.name,
                {" posix.read",      " posix.pread",           " posix.write",   " posix.pwrite",
                 " posix.sendfile",  " posix.copy_file_range", " posix.splice",  " posix.fsync",
                 " posix.fdatasync", " posix.open>",           " posix.close>",  " posix.stat>",
                 " posix.lstat>",    " posix.fstat>",          " posix.listdir", " posix.scandir",
                 " posix.unlink",    " posix.remove>",         " posix.rename",  " posix.replace",
                 " posix.mkdir",     " posix.ftruncate"}) ||
      (frame.name.ends_with("of '_socket.socket' objects>") &&
       holds_any(frame.name, {"'send", "'recv", "'connect"}))) {
    return kIoCall;
  }
  return holds_any(frame.name, {"'_io.", " io.open", " _io.open", "_csv.", "_pickle.dump>",
                                "_pickle.load>", "'tofile'", ".fromfile"})
             ? kIoCall
             : kNoRole;
}

// mpi4py's methods for objects have lower-case names. Outside MPI they are busy with pickle.
Roles mpi4py_roles(const Frame& frame) {
  const bool pickles =
      starts_with_any(frame.name, {"Pickle."}) ||
      (starts_with_any(frame.name, {"Comm.", "Intracomm.", "Request.", "Message."}) &&
       starts_with_any(plain_name(frame),
                       {"send", "ssend", "bsend", "isend", "issend", "recv", "bcast", "gather",
                        "scatter", "all", "reduce", "scan", "exscan", "neighbor_", "wait"}));
  return pickles ? kMpi4py | kPickling : kMpi4py;
}

}  // namespace

Roles roles_of(const Frame& frame, const OwnPackages& own) {
  if (is_user_code(frame, own)) return kUser;
  if (frame.kind == FrameKind::Python) return python_roles(frame);
  if (frame.kind == FrameKind::Mpi) {
    if (!frame.name.starts_with("MPI_File_")) return 0;
    return holds_any(frame.name, {"read", "write"}) ? kIoLibrary : kIoLibrary | kFileUpkeep;
  }
  if (frame.library.starts_with("MPI.")) return mpi4py_roles(frame);
  if (frame.kind == FrameKind::Builtin) return builtin_roles(frame);
  if (frame.kind != FrameKind::Native) return 0;
  if (frame.name == "[native stack cut]") return kGap | kCLibrary;
  if (waits_for_gpu(frame.name))
    return frame.name.starts_with("nccl") ? kGpuWait | kRankWait : kGpuWait;
  if (starts_with_any(frame.name, {"ompi_op_", "opal_convertor_pack", "opal_convertor_unpack",
                                   "MPIR_Reduce_local", "MPIR_Localcopy", "MPIR_Typerep_"})) {
    return kCopy;
  }
  if (frame.is_in_c_library() || frame.is_note()) return kCLibrary | c_library_roles(frame.name);
  if (starts_with_any(frame.library, {"libhdf5", "libnetcdf", "_csv.", "libparquet"}) ||
      frame.name == "ndarray.tofile")
    return kIoLibrary;
  const bool is_pool = starts_with_any(frame.library, {"libgomp", "libomp", "libiomp", "libtbb"}) ||
                       holds_any(frame.name, {"blas_thread_server", "SpinPause", "::WorkerLoop"});
  return is_pool ? kThreadPool : kNoRole;
}

bool uses_nvtx(const Frame& frame) {
  if (frame.kind != FrameKind::Python)
    return frame.name.starts_with("nvtx") ||
           starts_with_any(frame.library, {"nvtx.", "libnvToolsExt"});
  // PyTorch imports its own module for NVTX in every program.
  return holds_any(frame.file, {"-packages/nvtx/"}) ||
         (frame.file.ends_with("/torch/cuda/nvtx.py") && frame.name != "<module>");
}

bool is_familiar(const Frame& frame) {
  if (frame.kind != FrameKind::Native) return true;
  // A function without a name is called by its library and its offset there.
  return !frame.is_in_c_library() && !frame.library.empty() &&
         !frame.name.starts_with(frame.library + '+') &&
         !starts_with_any(frame.name,
                          {"[", "_R", "_ZN", "Py", "std::", "core::", "alloc::", "operator "}) &&
         !holds_any(frame.name, {"<", "{lambda", "(anonymous namespace)", "::detail::",
                                 "pybind11::", ".wrapper", "vectorcall", "_fastcall"});
}

}  // namespace pysample::analysis
