#include "pysample/profile/mpi_functions.hpp"

#include <cctype>
#include <unordered_map>

namespace pysample::profile {
namespace {

const std::unordered_map<std::string_view, MpiNeed>& mpi_needs() {
  static const std::unordered_map<std::string_view, MpiNeed> needs{
#define NOT_WRAPPED(name, need) {"MPI_" #name, MpiNeed::need},
#define FUNCTION(name, need, operation, size_rule, letters) NOT_WRAPPED(name, need)
#include "pysample/collector/mpi_function_list.h"
#undef FUNCTION
#undef NOT_WRAPPED
  };
  return needs;
}

std::string with_initial(std::string_view word, int (*change)(int)) {
  std::string changed(word);
  changed[0] = static_cast<char>(change(static_cast<unsigned char>(changed[0])));
  return changed;
}

}  // namespace

MpiNeed need_of(std::string_view function) {
  const auto found = mpi_needs().find(function);
  return found != mpi_needs().end() ? found->second : MpiNeed::Nobody;
}

std::string function_of_method(std::string_view method) {
  static const std::unordered_map<std::string_view, const char*> irregular{
      {"Clone", "MPI_Comm_dup"},
      {"Create_cart", "MPI_Cart_create"},
      {"Create_graph", "MPI_Graph_create"},
      {"Create_dist_graph", "MPI_Dist_graph_create"},
      {"Create_dist_graph_adjacent", "MPI_Dist_graph_create_adjacent"},
      {"Create_intercomm", "MPI_Intercomm_create"},
      {"Create_from_groups", "MPI_Intercomm_create_from_groups"},
      {"Merge", "MPI_Intercomm_merge"},
      {"Sub", "MPI_Cart_sub"}};
  const std::size_t dot = method.find('.');
  if (dot == std::string_view::npos || dot + 1 == method.size()) return {};
  const std::string_view name = method.substr(dot + 1);
  std::string owner(method.substr(0, dot));
  if (owner.ends_with("comm")) owner = "Comm";
  if (owner.ends_with("request")) owner = "Request";
  if (owner == "Comm" && irregular.contains(name)) return irregular.at(name);
  std::string function = "MPI_" + owner + '_' + with_initial(name, std::tolower);
  // The functions that communicate do not have the class in their names.
  if (!mpi_needs().contains(function) &&
      (owner == "Comm" || owner == "Request" || owner == "Message"))
    function = "MPI_" + with_initial(name, std::toupper);
  return mpi_needs().contains(function) ? function : "";
}

}  // namespace pysample::profile
