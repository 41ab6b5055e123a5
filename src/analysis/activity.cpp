#include "pysample/analysis/activity.hpp"

#include <fmt/format.h>

#include <algorithm>

namespace pysample::analysis {
namespace {

using profile::Frame;
using profile::FrameKind;
using profile::ThreadState;
using Words = std::initializer_list<std::string_view>;

enum Role : std::uint16_t {
  kUser = 1,
  kImport = 2,
  kIoLibrary = 4,
  kIoCall = 8,
  kThreadPool = 16,
  kYield = 32,
  kCLibrary = 64,
  kAllocation = 128,
  kOtherProcess = 256,
  kGpuWait = 512,
  kCopy = 1024,
};

bool holds_any(std::string_view text, Words words) {
  return std::ranges::any_of(words,
                             [&](auto word) { return text.find(word) != std::string_view::npos; });
}

bool starts_with_any(std::string_view text, Words words) {
  return std::ranges::any_of(words, [&](auto word) { return text.starts_with(word); });
}

std::uint16_t python_roles(const Frame& frame) {
  if (is_user_code(frame)) return kUser;
  if (frame.file.starts_with("<frozen importlib") || frame.file == "<frozen site>" ||
      frame.file.ends_with("importlib/_bootstrap.py")) {
    return kImport;
  }
  if (holds_any(frame.file, {"/multiprocessing/", "/subprocess.py"})) return kOtherProcess;
  const bool is_io =
      holds_any(frame.file,
                {"npyio", "/pandas/io/", "/h5py/", "/netCDF4/", "/zarr/", "/tables/", "/scipy/io/",
                 "/astropy/io/", "/pyarrow/parquet", "/torch/serialization", "/csv.py", "/gzip.py",
                 "/shutil.py", "/tarfile.py", "/zipfile"}) ||
      (frame.file.ends_with("/json/__init__.py") && (frame.name == "load" || frame.name == "dump"));
  return is_io ? kIoLibrary : 0;
}

std::uint16_t c_library_roles(std::string_view name) {
  for (const std::string_view prefix : {"__GI_", "__", "_", "libc_"}) {
    if (name.starts_with(prefix)) name.remove_prefix(prefix.size());
  }
  if (name == "sched_yield") return kYield;
  if (starts_with_any(name, {"memcpy", "memmove"})) return kAllocation | kCopy;
  if (name.starts_with("process_vm_")) return kCopy;
  if (starts_with_any(name, {"memset", "malloc", "calloc", "realloc", "mmap", "mremap"}))
    return kAllocation;
  const bool is_io = starts_with_any(
      name, {"read",  "pread",     "write", "pwrite", "fread",    "fwrite",          "fflush",
             "fsync", "fdatasync", "msync", "open",   "fopen",    "close",           "stat",
             "fstat", "lstat",     "xstat", "fxstat", "getdents", "unlink",          "rename",
             "mkdir", "ftruncate", "recv",  "send",   "connect",  "copy_file_range", "flock"});
  return is_io ? kIoCall : 0;
}

bool waits_for_gpu(std::string_view name) {
  const bool is_nccl = name.size() > 4 && name.starts_with("nccl") &&
                       std::isupper(static_cast<unsigned char>(name[4])) != 0;
  if (is_nccl || holds_any(name, {"WorkNCCL::wait", "WorkNCCL::synchronize"})) return true;
  for (const std::string_view prefix : {"cuda", "cu", "hip"}) {
    if (!name.starts_with(prefix)) continue;
    // Freeing device memory waits for the device too.
    return starts_with_any(name.substr(prefix.size()),
                           {"Memcpy", "DeviceSynchronize", "StreamSynchronize", "EventSynchronize",
                            "CtxSynchronize", "Free", "MemFree"});
  }
  return false;
}

std::uint16_t roles_of(const Frame& frame) {
  if (frame.kind == FrameKind::Python) return python_roles(frame);
  if (frame.kind == FrameKind::Builtin) {
    if (holds_any(frame.name, {"StringIO", "BytesIO"})) return 0;
    // A thread is not stopped while it runs in one of these calls, so its stack has no frame of the
    // C library that would show the I/O.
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
               : 0;
  }
  if (frame.kind != FrameKind::Native) return 0;
  if (waits_for_gpu(frame.name)) return kGpuWait;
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
  return is_pool ? kThreadPool : 0;
}

bool is_comprehension(const std::string& name) {
  return name.ends_with("comp>") || name.ends_with("<genexpr>");
}

}  // namespace

Split& Split::operator+=(const Split& other) {
  std::ranges::transform(seconds, other.seconds, seconds.begin(), std::plus());
  return *this;
}

std::string Site::place() const {
  return file.empty() ? "outside Python"
                      : fmt::format("{}:{}", file.substr(file.rfind('/') + 1), line);
}

std::string Site::name() const {
  return file.empty() ? "code outside Python" : fmt::format("{} ({})", function, place());
}

bool is_user_code(const Frame& frame) {
  return frame.kind == FrameKind::Python && !frame.file.starts_with("<frozen ") &&
         !frame.file.starts_with("<__array_function__") &&
         !holds_any(frame.file,
                    {"/site-packages/", "/dist-packages/", "/lib/python3", "/lib64/python3"});
}

SiteId Classifier::site_below(SiteId above, profile::FrameId id) {
  const Frame& frame = stacks_.frames[id];
  const bool is_users = (frame_roles_[id] & kUser) != 0;
  const bool is_python = frame.kind == FrameKind::Python;
  if (is_python && is_users_[above] && !is_users) return above;
  const auto [step, is_new] = steps_.try_emplace({above, id});
  if (!is_new) return step->second;

  Site site = sites_[above];
  if (!is_python) {
    site.call = frame.name;
  } else if (is_comprehension(frame.name) && site.file == frame.file) {
    site.line = frame.line;
  } else {
    const bool has_caller = is_users_[above] && site.function != "<module>";
    site = {frame.name, frame.file, frame.line, site.call, has_caller ? site.name() : ""};
  }
  const auto [entry, is_new_site] = site_ids_.try_emplace(site, static_cast<SiteId>(sites_.size()));
  if (is_new_site) {
    is_users_.push_back(is_python ? is_users : static_cast<bool>(is_users_[above]));
    sites_.push_back(std::move(site));
  }
  return step->second = entry->second;
}

StackTraits Classifier::extend(StackTraits above, profile::FrameId id) {
  const Frame& frame = stacks_.frames[id];
  const std::uint16_t roles = frame_roles_[id];
  StackTraits traits = above;
  if (frame.kind == FrameKind::Python) {
    traits = {.site = site_below(above.site, id),
              .tasks = above.tasks,
              .has_python = true,
              .in_mpi = above.in_mpi};
    traits.talks_to_process = (roles & kOtherProcess) != 0;
    // If a module of the user's does work while it is imported, that work does not count as
    // start-up.
    traits.in_startup = (roles & kImport) != 0 || (above.in_startup && (roles & kUser) == 0);
    traits.in_io_library =
        (roles & kIoLibrary) != 0 || (above.in_io_library && (roles & kUser) == 0);
  } else if (frame.kind == FrameKind::Mpi && !above.in_mpi) {
    traits.in_mpi = true;
    traits.in_startup = above.in_startup || frame.name.starts_with("MPI_Init");
    traits.site = site_below(above.site, id);
  } else if ((roles & kGpuWait) != 0 && !above.in_mpi && !above.in_gpu_wait) {
    traits.in_gpu_wait = true;
    traits.site = site_below(above.site, id);
  } else if (frame.kind == FrameKind::Task) {
    traits.tasks = static_cast<profile::StackId>(traits_.size());
  } else if (frame.kind == FrameKind::Marker) {
    traits.waits_for_gil = frame.name == "[waiting for the GIL]";
  } else {
    traits.in_native = true;
    traits.in_io_library = above.in_io_library || (roles & kIoLibrary) != 0;
    traits.in_io_call = above.in_io_call || ((roles & kIoCall) != 0 && !above.talks_to_process);
    traits.fills_memory = above.fills_memory || (roles & kAllocation) != 0;
    traits.moves_data = above.moves_data || (above.in_mpi && (roles & kCopy) != 0);
    traits.yields = above.yields || (roles & kYield) != 0;
    if ((roles & kCLibrary) == 0) traits.in_thread_pool = (roles & kThreadPool) != 0;
  }
  return traits;
}

void Classifier::catch_up() {
  while (frame_roles_.size() < stacks_.frames.size())
    frame_roles_.push_back(roles_of(stacks_.frames[frame_roles_.size()]));
  while (traits_.size() < stacks_.nodes.size()) {
    const profile::StackNode& node = stacks_.nodes[traits_.size()];
    traits_.push_back(extend(traits_[node.parent], node.frame));
  }
}

Activity Classifier::activity(const profile::Sample& sample) {
  const StackTraits& stack = traits(sample.stack);
  if (stack.in_startup) return Activity::Startup;
  if (stack.in_mpi) return Activity::Mpi;
  if (stack.in_gpu_wait) return Activity::Gpu;
  if (sample.state == ThreadState::WaitingForCpu) return Activity::CpuWait;
  if (stack.waits_for_gil || sample.state == ThreadState::Stopped) return Activity::Sleep;
  if (stack.in_io_call || stack.in_io_library || sample.state == ThreadState::DiskWait)
    return Activity::Io;
  if (sample.state == ThreadState::Sleeping) return Activity::Sleep;
  return stack.in_native ? Activity::Native : Activity::Python;
}

}  // namespace pysample::analysis
