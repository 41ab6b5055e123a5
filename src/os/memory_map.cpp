#include "pysample/os/memory_map.hpp"

#include <elf.h>

#include <cstring>

#include "pysample/os/fields.hpp"
#include "pysample/os/procfs.hpp"

namespace pysample::os {

std::vector<Mapping> parse_code_mappings(std::string_view maps) {
  std::vector<Mapping> mappings;
  for (Fields lines(maps); !lines.rest().empty();) {
    Fields fields(lines.word('\n'));
    Mapping mapping;
    mapping.range = {fields.number(16, '-'), fields.number(16)};
    mapping.executable = fields.word().find('x') != std::string_view::npos;
    mapping.offset = fields.number(16);
    fields.word();
    mapping.inode = fields.number();
    if (!mapping.executable && (mapping.inode == 0 || mapping.offset != 0)) continue;
    std::string_view path = fields.rest();
    path.remove_prefix(std::min(path.size(), path.find_first_not_of(' ')));
    mapping.path = without_deleted_mark(path);
    mappings.push_back(std::move(mapping));
  }
  return mappings;
}

Address exec_token_address(pid_t pid) {
  const std::string vector = read_proc(live_thread(pid), "auxv").value_or("");
  Elf64_auxv_t entry{};
  for (std::size_t at = 0; at + sizeof entry <= vector.size(); at += sizeof entry) {
    std::memcpy(&entry, &vector[at], sizeof entry);
    if (entry.a_type == AT_RANDOM) return entry.a_un.a_val;
  }
  return 0;
}

}  // namespace pysample::os
