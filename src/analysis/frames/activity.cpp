#include "pysample/analysis/activity.hpp"

#include <fmt/format.h>

#include "library_waits.hpp"
#include "pysample/analysis/labels.hpp"
#include "pysample/analysis/stack_mapper.hpp"
#include "pysample/analysis/wording.hpp"

namespace pysample::analysis {
namespace {

using profile::Frame;
using profile::FrameKind;
using profile::ThreadState;

// Where any function calls any other, the pairs of line and caller would be too many.
constexpr std::size_t kMaxSitesWithCallers = 5000;
constexpr std::string_view kUnnamedStartup = "start-up";

bool is_comprehension(const std::string& name) {
  return name.ends_with("comp>") || name.ends_with("<genexpr>");
}

// A decorator's wrapper says nothing of what the user has called.
bool is_wrapper(const Frame& frame) {
  if (holds_any(frame.name, {"implement_array_function"})) return true;
  return frame.kind == FrameKind::Python &&
         (holds_any(frame.name, {"<locals>", "wrapper", "wrapped", "error_handler"}) ||
          frame.name == "inner" || frame.file.starts_with('<'));
}

// Such as "time.sleep", "Comm.bcast" or "DataFrame.sort [polars]".
std::string callee_name(const Frame& frame) {
  if (frame.kind == FrameKind::Python) {
    const std::string_view package = package_of(frame.file);
    return package.empty() ? frame.name : fmt::format("{} [{}]", frame.name, package);
  }
  // An operator or an index calls no function that a user would know.
  if (frame.kind == FrameKind::Native && frame.library.starts_with("_multiarray_umath") &&
      frame.name.find('.') == std::string::npos)
    return "[numpy]";
  constexpr std::string_view kBuiltIn = "<built-in method ";
  if (!frame.name.starts_with(kBuiltIn)) return display_name(frame);
  std::string name = frame.name.substr(kBuiltIn.size(), frame.name.size() - kBuiltIn.size() - 1);
  if (!frame.library.empty() && name.starts_with(frame.library + '.') &&
      frame.library.find('.') == std::string::npos)
    return fmt::format("{} [{}]", name.substr(frame.library.size() + 1), frame.library);
  // A user calls numpy.dot, and does not know the private module that has it.
  const std::size_t module_end = name.rfind('.');
  if (name.find("._") < module_end)
    return fmt::format("{} [{}]", name.substr(module_end + 1), name.substr(0, name.find('.')));
  return name;
}

// mpi4py's methods for objects have lower-case names.
bool takes_objects(const std::string& method) {
  return std::islower(static_cast<unsigned char>(method[method.find('.') + 1])) != 0;
}

}  // namespace

Split& Split::operator+=(const Split& other) {
  std::ranges::transform(seconds, other.seconds, seconds.begin(), std::plus());
  return *this;
}

std::string Site::place() const {
  if (file.empty()) return "outside Python";
  return line == 0 ? std::string(short_path(file)) : fmt::format("{}:{}", short_path(file), line);
}

std::string Site::name() const {
  return file.empty() ? "code outside Python" : fmt::format("{} ({})", function, place());
}

std::string Site::name_with_callee() const {
  return callee.empty() ? name() : fmt::format("{} > {}", name(), callee);
}

SiteId Classifier::intern(Site site, SiteState state) {
  const auto [entry, is_new] =
      site_ids_.try_emplace({site, site.callee}, static_cast<SiteId>(sites_.size()));
  if (is_new) {
    site_states_.push_back(state);
    sites_.push_back(std::move(site));
  }
  return entry->second;
}

// Some code looks like the user's by its file, and only its caller shows that a library has made
// it.
bool Classifier::is_users(const StackTraits& above, profile::FrameId id) const {
  const Frame& frame = stacks_.frames[id];
  if ((frame_roles_[id] & kUser) == 0) return false;
  if (!above.has_user_code || above.is_called_by_user) return true;
  if (frame.file == "<string>") return sites_[above.site].file == frame.file;
  // The code that torch.compile puts in place of a function has only that function's first line.
  return !above.in_torch_compile || frame.line != frame.first_line;
}

SiteId Classifier::site_below(const StackTraits& traits, profile::FrameId id) {
  const Frame& frame = stacks_.frames[id];
  const SiteId above = traits.site;
  const SiteState outer = site_states_[above];
  const bool is_users = this->is_users(traits, id);
  const bool is_new_line = is_users || (frame.kind == FrameKind::Python && !outer.is_users);
  if (!is_new_line && (!outer.seeks_callee || frame.is_note() || !is_familiar(frame))) return above;
  // Without its caller, a line of the user's is the same site beneath any other site.
  const bool has_room_for_caller = sites_.size() < kMaxSitesWithCallers;
  const bool ignores_above = is_users && !has_room_for_caller && sites_[above].call.empty() &&
                             !is_comprehension(frame.name);
  const auto [step, is_new] =
      steps_.try_emplace(pair_key(ignores_above ? 0 : above, 2 * id + (is_users ? 1 : 0)));
  if (!is_new) return step->second;

  Site site = sites_[above];
  if (!is_new_line) {
    const bool imports = (frame_roles_[id] & kImport) != 0;
    const bool is_compiled = (frame_roles_[id] & kTorchCompile) != 0;
    site.callee = imports ? "import" : is_compiled ? "torch.compile" : callee_name(frame);
    return step->second =
               intern(std::move(site), {true, !imports && !is_compiled && is_wrapper(frame)});
  }
  if (is_comprehension(frame.name) && site.file == frame.file) {
    site.line = frame.line;
    site.callee.clear();
  } else {
    const bool has_caller = outer.is_users && site.function != "<module>" && has_room_for_caller;
    site = {frame.name, frame.file, frame.line, site.call, has_caller ? site.name() : ""};
  }
  return step->second = intern(std::move(site), {is_users, is_users});
}

SiteId Classifier::site_calling(SiteId above, const std::string& call) {
  const auto [step, is_new] = calling_sites_.try_emplace({above, call});
  if (!is_new) return step->second;
  Site site = sites_[above];
  site.call = call;
  // All samples of one call have one site, whether or not they show mpi4py's own frame.
  site.callee.clear();
  return step->second = intern(std::move(site), {site_states_[above].is_users});
}

std::uint16_t Classifier::phase_named(const std::string& name) {
  // Beyond this many, the packages share one phase.
  constexpr std::size_t kMaxPhases = 1000;
  const auto found = std::ranges::find(phases_, name);
  if (found != phases_.end()) return static_cast<std::uint16_t>(found - phases_.begin());
  phases_.push_back(phases_.size() < kMaxPhases ? name : std::string(kUnnamedStartup));
  if (phases_.size() > kMaxPhases + 1) phases_.pop_back();
  return static_cast<std::uint16_t>(phases_.size() - 1);
}

Wait Classifier::wait_below(Wait above, profile::FrameId id) const {
  const std::optional<Wait> own = frame_waits_[id];
  return own && (own == Wait::None || above == Wait::None) ? *own : above;
}

StackTraits Classifier::extend_by_python(StackTraits above, profile::FrameId id) {
  const Frame& frame = stacks_.frames[id];
  const auto has = [roles = frame_roles_[id]](Role role) { return (roles & role) != 0; };
  // A forked worker still has its parent's frames, which say nothing of what it does.
  if (has(kChildStart)) above = {.tasks = above.tasks};
  const bool is_own = is_users(above, id);
  StackTraits traits{.site = site_below(above, id),
                     .tasks = above.tasks,
                     .has_python = true,
                     .has_user_code = above.has_user_code || is_own,
                     .is_called_by_user = is_own,
                     .in_mpi = above.in_mpi};
  traits.pickles = above.pickles;
  traits.in_pool_worker = above.in_pool_worker || has(kPoolWorker);
  // A notebook runs each cell as a module within its event loop, which has nothing else to do.
  traits.in_loop_callback =
      (above.in_loop_callback || has(kLoopCallback)) && frame.name != "<module>";
  // What a module of the user's does while it is imported is work, and not start-up.
  if (is_own) return traits;

  traits.in_torch_compile = above.in_torch_compile || has(kTorchCompile);
  traits.in_startup = above.in_startup || has(kImport);
  traits.in_io_library = above.in_io_library || has(kIoLibrary);
  traits.talks_to_process = has(kOtherProcess);
  // A compiler's waits for its own helpers are part of compiling.
  const bool compiles = above.phase != 0 && !traits.in_startup;
  traits.wait = compiles ? Wait::None : wait_below(above.wait, id);
  traits.in_distributed = above.in_distributed || has(kDistributed);
  traits.waits_for_device = above.waits_for_device || has(kDeviceWait);
  traits.phase = above.phase;
  if (!traits.in_startup && !has(kCompiler) && !has(kRankWait)) return traits;
  const std::string_view package = package_of(frame.file);
  if (traits.in_startup && !above.in_startup) {
    traits.phase = phase_named(std::string(kUnnamedStartup));
  } else if (above.in_startup && frame.name == "<module>" && !package.empty() &&
             phases_[above.phase] == kUnnamedStartup) {
    traits.phase = phase_named(fmt::format("import {}", package));
  } else if (has(kCompiler) && above.phase == 0) {
    traits.phase = phase_named(fmt::format("compiling with {}", package));
  }
  if (has(kRankWait) && !above.in_mpi) {
    traits.in_mpi = true;
    traits.site = site_calling(traits.site, "mpi4py.futures");
  }
  return traits;
}

StackTraits Classifier::extend(const profile::StackNode& node) {
  const StackTraits& above = traits_[node.parent];
  const profile::FrameId id = node.frame;
  const Roles roles_of_caller =
      node.parent != profile::kEmptyStack ? frame_roles_[stacks_.nodes[node.parent].frame] : 0;
  const Frame& frame = stacks_.frames[id];
  if (frame.kind == FrameKind::Python) return extend_by_python(above, id);
  const auto has = [roles = frame_roles_[id]](Role role) { return (roles & role) != 0; };
  StackTraits traits = above;
  const bool is_in_call = above.in_mpi || above.in_gpu_wait;
  if (frame.kind == FrameKind::Task) {
    traits.tasks = static_cast<profile::StackId>(traits_.size());
  } else if (frame.kind == FrameKind::Marker) {
    traits.waits_for_gil = frame.name == "[waiting for the GIL]";
  } else if (frame.kind == FrameKind::Mpi && !above.in_mpi) {
    traits.in_mpi = true;
    traits.pickles = false;
    traits.in_io_library = above.in_io_library || has(kIoLibrary);
    traits.in_file_upkeep = traits.in_io_library && (!has(kIoLibrary) || has(kFileUpkeep));
    // A tree of hotspots has a call in brackets if the sample had no frame of it.
    const bool is_bracketed = frame.name.starts_with('[');
    traits.site = site_calling(
        above.site, is_bracketed ? frame.name.substr(1, frame.name.size() - 2) : frame.name);
    if (frame.name.starts_with("MPI_Init")) {
      traits.in_startup = true;
      traits.phase = phase_named("starting MPI");
    }
  } else if ((has(kGpuWait) || has(kRankWait)) && !is_in_call) {
    traits.in_gpu_wait = has(kGpuWait);
    traits.in_mpi = has(kRankWait) || above.in_distributed;
    traits.site = site_calling(above.site, has(kGpuWait) ? frame.name : "torch.distributed");
  } else {
    traits.in_native = true;
    traits.site = site_below(above, id);
    traits.in_io_library = above.in_io_library || has(kIoLibrary);
    traits.in_io_call = above.in_io_call || (has(kIoCall) && !above.talks_to_process);
    traits.in_file_upkeep = above.in_file_upkeep || has(kFileUpkeep);
    traits.fills_memory = above.fills_memory || has(kAllocation);
    // Over TCP a rank waits in libevent's loop, which copies its list of sockets for each look.
    traits.moves_data =
        above.moves_data ||
        (above.in_mpi && has(kCopy) &&
         !stacks_.frames[stacks_.nodes[node.parent].frame].library.starts_with("libevent"));
    traits.waits_for_device = above.waits_for_device || has(kDeviceWait);
    traits.yields = above.yields || has(kYield);
    traits.in_timer = above.in_timer || has(kTimer);
    traits.wait = wait_below(above.wait, id);
    traits.in_mpi4py = above.in_mpi4py || has(kMpi4py);
    traits.pickles = above.pickles || (has(kPickling) && !above.in_mpi);
    traits.ends_in_gap = has(kGap) && (roles_of_caller & (kComputes | kTimer)) == 0;
    if (!has(kCLibrary)) traits.in_thread_pool = has(kThreadPool);
  }
  return traits;
}

const Classifier::Call& Classifier::call_of(const profile::Sample& sample,
                                            const StackTraits& traits) {
  while (calls_.size() <= sample.attributes) {
    const profile::MpiCall call = profile::mpi_call_of((*attributes_)[calls_.size()]);
    calls_.push_back({profile::function_of_method(call.method),
                      profile::function_of_method("Comm." + call.polls_with), call.only_polls,
                      takes_objects(call.method)});
  }
  const Call& stated = calls_[sample.attributes];
  if (!stated.function.empty() || stated.only_polls || !traits.in_mpi4py || !traits.ends_in_gap)
    return stated;
  const profile::FrameId callee = stacks_.nodes[stacks_.nodes[sample.stack].parent].frame;
  const auto [entry, is_new] = calls_of_frames_.try_emplace(callee);
  if (is_new) {
    const std::string& method = stacks_.frames[callee].name;
    entry->second = {.function = profile::function_of_method(method),
                     .takes_objects = takes_objects(method)};
  }
  return entry->second;
}

StackTraits Classifier::with_call(StackTraits traits, const profile::Sample& sample) {
  if (attributes_ == nullptr || traits.waits_for_gil) return traits;
  const Call& call = call_of(sample, traits);
  const bool sleeps =
      traits.in_timer || (!traits.in_native && sample.state == ThreadState::Sleeping);
  const bool polls = !call.poll.empty() && (call.only_polls || sleeps);
  if (!polls && call.function.empty()) return traits;
  traits.ends_in_gap = false;
  // mpi4py lets go of the GIL for as long as MPI has the call.
  traits.pickles = !polls && call.takes_objects && sample.holds_gil;
  if (traits.pickles) return traits;
  traits.in_mpi = traits.has_call_from_method = true;
  if (call.function.starts_with("MPI_File_")) {
    traits.in_io_library = true;
    traits.in_file_upkeep = !holds_any(call.function, {"read", "write"});
  }
  traits.site = site_calling(traits.site, polls ? call.poll : call.function);
  return traits;
}

StackTraits Classifier::as_gpu_wait(StackTraits traits) {
  if (traits.in_gpu_wait || traits.waits_for_gil) return traits;
  traits.in_gpu_wait = true;
  traits.site = site_calling(traits.site, "block_until_ready");
  return traits;
}

void Classifier::catch_up() {
  while (frame_roles_.size() < stacks_.frames.size()) {
    const Frame& frame = stacks_.frames[frame_roles_.size()];
    const Roles roles = roles_of(frame, own_);
    const LibraryWait* row = (roles & kUser) == 0 ? find_library_wait(frame) : nullptr;
    frame_roles_.push_back(row != nullptr ? row->roles : roles);
    frame_waits_.push_back(row != nullptr ? std::optional(row->wait) : std::nullopt);
  }
  while (traits_.size() < stacks_.nodes.size())
    traits_.push_back(extend(stacks_.nodes[traits_.size()]));
}

Activity activity_of(const profile::Sample& sample, const StackTraits& traits) {
  if (traits.in_startup) return Activity::Startup;
  if (traits.in_gpu_wait) return Activity::Gpu;
  if (traits.in_mpi) return traits.in_io_library ? Activity::Io : Activity::Mpi;
  if (sample.state == ThreadState::WaitingForCpu) return Activity::CpuWait;
  if (traits.waits_for_gil) return Activity::Gil;
  if (sample.state == ThreadState::Stopped) return Activity::Sleep;
  if (traits.in_io_call || traits.in_io_library || sample.state == ThreadState::DiskWait)
    return Activity::Io;
  if (sample.state == ThreadState::Sleeping) return Activity::Sleep;
  if (traits.ends_in_gap) return Activity::Unknown;
  return traits.in_native ? Activity::Native : Activity::Python;
}

}  // namespace pysample::analysis
