#pragma once

#include <map>

#include "library.hpp"
#include "pysample/profile/gpu.hpp"

namespace pysample::resources {

// The profiling fields of cards before Hopper, from the DCGM daemon of this host.
class Dcgm {
 public:
  Dcgm();
  Dcgm(const Dcgm&) = delete;
  Dcgm& operator=(const Dcgm&) = delete;
  ~Dcgm();

  // Fills in `values`. Returns why DCGM has no figures for the device, or an empty string.
  std::string read(const std::string& uuid, profile::GpuValues& values);

 private:
  using Handle = std::uintptr_t;
  struct Device {
    unsigned id = 0;
    bool is_asked = false;
  };
  struct Watch {
    Handle group, field_group;
  };

  bool is_created(int result);
  void unwatch();
  // Replaces the last watch.
  bool watch(Handle group, std::vector<unsigned short> fields);
  void start(Device& device);

  Library call_{"libdcgm.so.4", "libdcgm.so.3", "libdcgm.so.2"};
  Handle connection_ = 0;
  std::string problem_;
  std::map<std::string, Device> devices_;
  // The daemon has 64 groups of each kind for all its clients, so this holds one of each.
  std::string name_;
  std::optional<Handle> group_;
  std::optional<Watch> watch_;
  std::vector<unsigned short> fields_;
  bool is_full_ = false;
};

}  // namespace pysample::resources
