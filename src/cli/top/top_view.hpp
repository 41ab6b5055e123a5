#pragma once

#include "pysample/analysis/live.hpp"
#include "pysample/analysis/report.hpp"
#include "screen.hpp"

namespace pysample::cli {

// What `top` shows, and how the keys change it.
class TopView {
 public:
  using Recordings = std::vector<analysis::LiveRecording*>;

  void update(const Recordings& recordings, const std::set<std::string>& silent_hosts);
  void press(int key, const Recordings& recordings);
  [[nodiscard]] std::vector<Screen::Line> lines(std::size_t rows, std::size_t columns) const;

 private:
  enum class Order : std::uint8_t { Rank, Cpu, Mpi, Memory, Io };
  struct Rank {
    const analysis::LiveRecording* recording;
    std::string name;
    std::uint32_t pid;
    analysis::LiveRecording::Rates rates;
  };

  void take(const Recordings& recordings);
  void sort();
  [[nodiscard]] std::ptrdiff_t picked_index() const;
  void add_ranks(std::size_t count, std::size_t columns, std::vector<Screen::Line>& lines) const;
  void add_gpus(std::size_t count, std::size_t columns, std::vector<Screen::Line>& lines) const;
  void add_hotspots(std::size_t count, std::size_t columns, std::vector<Screen::Line>& lines) const;

  std::vector<Rank> ranks_;
  std::set<std::string> hosts_, silent_hosts_, launches_;
  std::vector<analysis::GpuSummary> gpus_;
  analysis::Report hot_;
  const analysis::LiveRecording* picked_ = nullptr;
  Order order_ = Order::Rank;
  bool by_total_ = false;
  bool paused_ = false;
};

}  // namespace pysample::cli
