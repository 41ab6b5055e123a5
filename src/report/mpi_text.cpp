#include "mpi_text.hpp"

#include <fmt/format.h>

#include "pysample/analysis/wording.hpp"
#include "text_tables.hpp"

namespace pysample::reporting {
namespace {

using analysis::bytes_text;

std::string size_text(std::uint64_t bytes) { return bytes_text(static_cast<double>(bytes)); }

// Such as "Comm.recv (MPI_Mprobe)". The C call is left out where it has the method's name.
std::string method_and_call(const analysis::CallRow& row) {
  const std::string& method = row.mpi.method;
  if (method.empty()) return row.site.call;
  const bool has_same_name = "MPI_" + method.substr(method.find('.') + 1) == row.site.call;
  return has_same_name ? method : fmt::format("{} ({})", method, row.site.call);
}

void write_splits(const analysis::Report& report, std::size_t count, TextPage& page) {
  std::vector<TextPage::Row> rows{{"waiting", "transfer", "longest", "size", "call"}};
  bool has_inferred = false, has_unknown = false;
  for (const analysis::CallRow& row : call_rows(report.jobs, analysis::Activity::Mpi)) {
    if (rows.size() > count) break;
    const analysis::MpiSiteCost& cost = row.mpi;
    const char* mark = row.is_split_inferred() ? "~" : "";
    const auto part = [&](double seconds) {
      if (!cost.is_split_known) return std::string("-");
      return fmt::format("{}{}", mark, seconds_cell(std::max(seconds, 0.0)));
    };
    has_inferred = has_inferred || (cost.is_split_known && row.is_split_inferred());
    has_unknown = has_unknown || !cost.is_split_known;
    rows.push_back({part(cost.wait), part(row.seconds - cost.wait),
                    cost.longest > 0 ? seconds_cell(cost.longest) : "-",
                    row.mean_bytes() ? bytes_text(row.mean_bytes().value_or(0)) : "-",
                    call_label(report, row, method_and_call(row))});
  }
  if (rows.size() == 1) return;
  page.heading("Waiting for a late rank, moving data, and the longest call, in seconds");
  page.table(rows, 4);
  if (has_inferred)
    page.paragraph("~ The peers are not known, so this is inferred from the ranks outside MPI.");
  if (has_unknown) page.paragraph("To tell waiting from transfer, give the files of all ranks.");
}

void write_counts(const analysis::Job& job, const std::string& suffix, std::size_t count,
                  TextPage& page) {
  const auto counts = job.mpi_counts();
  if (!counts || counts->functions.empty()) return;
  const auto functions = analysis::count_rows(*counts);
  std::vector<TextPage::Row> rows{{"calls", "bytes", "function"}};
  for (const auto& [name, total] : first_of(functions, count))
    rows.push_back({std::to_string(total.count), size_text(total.bytes), name});
  page.heading("MPI calls of all ranks" + suffix);
  page.table(rows, 2);
  if (!counts->is_complete)
    page.paragraph("Some calls or messages could not be counted, so these figures are too low.");
  if (counts->sizes.empty()) return;

  rows = {{"messages", "bytes", "size"}};
  for (const auto& [bits, total] : counts->sizes) {
    const auto [least, most] = profile::size_range(bits);
    rows.push_back({std::to_string(total.count), size_text(total.bytes),
                    least == most
                        ? size_text(least)
                        : fmt::format("{} to under {}", size_text(least), size_text(most + 1))});
  }
  page.heading("Point-to-point messages by size" + suffix);
  page.table(rows, 2);

  const std::vector<analysis::MessageRow> pairs = message_rows(job);
  if (pairs.empty()) return;
  rows = {{"from", "to", "messages", "bytes"}};
  for (const analysis::MessageRow& row : first_of(pairs, count)) {
    rows.push_back({std::to_string(row.source), std::to_string(row.destination),
                    std::to_string(row.sent.count), size_text(row.sent.bytes)});
  }
  page.heading("Who sent the most to whom" + suffix);
  page.table(rows);
  if (pairs.size() > count) page.paragraph(fmt::format("--json has all {} pairs.", pairs.size()));
}

}  // namespace

void write_efficiency(const analysis::Job& job, TextPage& page) {
  const auto efficiency = job.efficiency();
  if (!efficiency || job.ranks.size() < 2) return;
  page.paragraph(fmt::format("parallel efficiency {} = load balance {} x communication {}",
                             efficiency->parallel.text(), efficiency->load_balance.text(),
                             efficiency->communication.text()));
  if (efficiency->serialisation && efficiency->transfer) {
    page.paragraph(fmt::format("communication = serialisation {} x transfer {}",
                               analysis::percent_text(*efficiency->serialisation, 1),
                               analysis::percent_text(*efficiency->transfer, 1)));
  }
}

void write_waits(const analysis::Waits& waits, const std::string& indent, TextPage& page) {
  constexpr std::size_t kMaxClauses = 16;
  const std::vector<std::string> clauses = waits.clauses(kMaxClauses);
  if (clauses.empty()) return;
  page.line("");
  page.paragraph("Who waits for whom:", indent);
  for (const std::string& clause : clauses) page.paragraph(clause, indent + "  ");
  if (!waits.cycle.empty()) page.paragraph(waits.verdict(), indent + "  ");
}

void write_mpi_details(const analysis::Report& report, std::size_t count, TextPage& page) {
  write_splits(report, count, page);
  for (const analysis::Job& job : first_of(report.jobs, kMaxJobSections)) {
    write_counts(job, report.jobs.size() > 1 ? fmt::format(", job {}", job.index + 1) : "", count,
                 page);
  }
}

}  // namespace pysample::reporting
