// The steps of loops, and named tasks, as text and as JSON.
#pragma once

#include "json.hpp"
#include "pysample/report/text_page.hpp"

namespace pysample::reporting {

void write_steps(const analysis::Report& report, std::size_t count, TextPage& page);
void write_tasks(const analysis::Report& report, std::size_t count, bool by_rank, TextPage& page);

// Adds the pace's figures to `entry`.
Json with_pace(Json entry, const analysis::Pace& pace);
Json loop_json(const analysis::LoopSteps& loop);
Json task_json(const analysis::TaskRow& task);

}  // namespace pysample::reporting
