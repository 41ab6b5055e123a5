// Time that a rank loses by itself, to files, connections, pickle and messages. Other ranks may
// wait for it meanwhile.
#include "finders.hpp"
#include "frames/frame_roles.hpp"

namespace pysample::analysis {
namespace {

// A message below this size costs mostly its latency, and a larger one mostly its bytes.
constexpr double kLargeMessageBytes = 32 << 10;

// Such as "Rank 0 spends 40% of the run".
std::string spending(const Ranks& ranks, const Cause& cause) {
  const double seconds = total_of(cause.own.empty() ? cause.waits : cause.own);
  return fmt::format("{} {} of the run", subject(ranks, "spends", "spend"),
                     percent_text(std::min(seconds, run_time(ranks)), run_time(ranks)));
}

void note_waiters(const Job& job, const Cause& cause, Finding& finding) {
  if (total_of(cause.waits) <= kLeastShare * cause.seconds) return;
  finding.message += fmt::format(" Others wait for that in {}.", wait_text(job, cause));
}

std::string rates(const Site& site, const Ranks& ranks) {
  const SiteCost cost = costs_by_line(ranks)[{site.function, site.file, site.line}];
  const double seconds = cost.time[Activity::Io];
  std::vector<std::string> parts;
  for (const auto& [verb, bytes] :
       {std::pair{"reads", cost.bytes_read}, {"writes", cost.bytes_written}}) {
    if (seconds > 0 && bytes > kLeastShare * (cost.bytes_read + cost.bytes_written))
      parts.push_back(
          fmt::format("{} {} at {}/s", verb, bytes_text(bytes), bytes_text(bytes / seconds)));
  }
  return parts.empty() ? "" : fmt::format(", which {}", fmt::join(parts, " and "));
}

const char* remedy_for_files(const Site& site) {
  const bool is_text = holds_any(
      site.callee, {"txt", "csv", "json", "TextIOWrapper", "print", "read_table", "read_fwf"});
  return is_text
             ? "Use a binary format such as HDF5 or .npy rather than text, move data in fewer "
               "and larger pieces, or use a local disk."
             : "Move less data or less often, in fewer and larger pieces, or use a faster disk.";
}

}  // namespace

Finding describe_io(const Job& job, const Cause& cause) {
  const Ranks ranks = ranks_at(job, main_ranks(cause.own));
  Finding finding = finding_of("io", job, cause, ranks);
  const Site& site = finding.site;
  if (cause.resource == Resource::BlockedLoop) {
    finding.message =
        fmt::format("{} blocked in {}, and its event loop can run no other task meanwhile.",
                    spending(ranks, cause), site.name_with_callee());
    finding.remedy =
        "Await an asynchronous version of that call, or run it with asyncio.to_thread.";
  } else if (cause.resource == Resource::OtherEnd) {
    finding.message =
        fmt::format("{} in I/O at {}, which waits for a pipe, a connection or a file server.",
                    spending(ranks, cause), site.name_with_callee());
    finding.remedy =
        holds_any(site.callee, {"socket", "[http]", "[urllib", "[requests]", "[ssl]"})
            ? "It waits for the other end of a connection. Make fewer requests, or several at once."
            : "Make the other end faster, or do other work meanwhile.";
  } else {
    finding.message = fmt::format("{} in I/O at {}{}.", spending(ranks, cause),
                                  site.name_with_callee(), rates(site, ranks));
    finding.remedy = remedy_for_files(site);
  }
  note_waiters(job, cause, finding);
  return finding;
}

Finding describe_pickling(const Job& job, const Cause& cause) {
  const Ranks ranks = ranks_at(job, main_ranks(cause.own));
  Finding finding = finding_of("pickling", job, cause, ranks);
  finding.message = fmt::format("{} pickling and unpickling the objects that mpi4py sends, in {}.",
                                spending(ranks, cause), finding.site.name_with_callee());
  note_waiters(job, cause, finding);
  // A package's name in brackets shows that a library makes the calls, and not the user's line.
  finding.remedy = finding.site.callee.ends_with(']')
                       ? "Send less with each task. Let each rank load large data once, into a "
                         "global variable, rather than pass it as an argument."
                       : "Keep the data in NumPy arrays, and send those with the upper-case "
                         "methods, such as Send and "
                         "Bcast. For objects that hold large arrays, use mpi4py.util.pkl5.";
  return finding;
}

Finding describe_transfer(const Job& job, const Cause& cause) {
  Finding finding = finding_of("communication", job, cause, all_of(job));
  const Site& site = finding.site;
  const double whole = job.ledger.after_startup();
  finding.message =
      fmt::format("The ranks spend {} of the run moving data in {} at {}, with no rank late.",
                  percent_text(cause.seconds, whole), site.call, site.name());
  finding.remedy = "Exchange less data or less often, or overlap the exchange with work.";
  for (const CallRow& row : call_rows({&job, 1}, Activity::Mpi)) {
    if (row.site != Site{site.function, site.file, site.line, site.call}) continue;
    Cause split = cause;
    split.inferred = row.is_split_inferred() ? cause.seconds : 0;
    split.wait = kNoLine;
    if (const auto bytes = row.mean_bytes(); bytes && *bytes < kLargeMessageBytes) {
      finding.message +=
          fmt::format(" It makes many small messages, of {} each.", bytes_text(*bytes));
      finding.remedy = "Gather many values into one array, and send or reduce that in one call.";
    } else if (bytes) {
      finding.message += fmt::format(" Its messages are large, {} each.", bytes_text(*bytes));
      finding.remedy =
          "Send fewer bytes: only what has changed, a smaller type, or less often. Or overlap the "
          "transfer with work, by calls that do not block.";
    }
    note_inference(job, split, finding);
  }
  return finding;
}

}  // namespace pysample::analysis
