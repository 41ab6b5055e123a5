#include "sweep_file.hpp"

#include <fmt/format.h>

#include <fstream>
#include <nlohmann/json.hpp>

#include "messages.hpp"
#include "pysample/export/output_file.hpp"

namespace pysample::cli {

NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Sweep::Run, value, repeat, folder, failure)
NLOHMANN_DEFINE_TYPE_NON_INTRUSIVE(Sweep, parameter, values, command, runs)

namespace {

constexpr const char* kSweepFile = "sweep.json";

}  // namespace

std::optional<Sweep> read_sweep(const std::filesystem::path& folder) {
  std::ifstream file(folder / kSweepFile);
  if (!file) return std::nullopt;
  try {
    return nlohmann::json::parse(file).get<Sweep>();
  } catch (const nlohmann::json::exception&) {
    throw UserError(
        fmt::format("{} is damaged, or is not pysample's; use another folder, or give "
                    "`diff` the folders of the single runs",
                    shell_word((folder / kSweepFile).native())));
  }
}

void write_sweep(const std::filesystem::path& folder, const Sweep& sweep) {
  exporting::OutputFile file(folder / kSweepFile);
  file.sink()(nlohmann::json(sweep).dump(1) + '\n');
  file.commit();
}

}  // namespace pysample::cli
