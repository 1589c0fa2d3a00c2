// A plan, grouped so that thousands of nodes stay readable.
#pragma once

#include "tenon/description.h"

namespace tenon::cli {

// "CONV_2D x8, ADD x4", most frequent first.
std::string SummarizeOperators(const std::vector<PlanInfo::Node>& nodes);

// A line for each accelerator.
void PrintPlacement(const PlanInfo& plan, std::string_view heading);

// With `show_all`, nothing is grouped or left out.
void PrintPlan(const PlanInfo& plan, bool show_all);

}  // namespace tenon::cli
