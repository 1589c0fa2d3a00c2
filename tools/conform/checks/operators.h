// Output value checks, shared by single operators and chains.
#pragma once

#include "tools/conform/checks/case_groups.h"
#include "tools/conform/harness/device.h"
#include "tools/conform/oracle/prepared_test_graph.h"

namespace tenon::conform {

inline constexpr SymbolValues kDefaultSizes[] = {kDefaultSize, {3, 8, 12}, {1, 2, 3}, {1, 1, 1}};

// Runs one resizable graph at each size or, if that is declined, one static graph per size.
void RunAtSizes(const Device& device, const GraphSpec& spec, std::span<const SymbolValues> size_sequence);

// Adds "AREA/OPERATOR/ENCODING/VARIANT" for each selected case. `cases` must outlive the checks.
void AddCases(Checks& checks, const char* area, Rule rule, std::span<const Case> cases,
              void (*check)(CheckContext&, const Case&), bool (*is_selected)(const Case&) = nullptr);

// Each variant in float32, and the first of each row in the other encodings.
inline bool IsRepresentative(const Case& each) { return each.is_first_variant || each.encoding->name == "float32"; }

void CheckDefaultSizes(CheckContext& check_context, const Case& each);
void CheckStaticGraph(CheckContext& check_context, const Case& each);

}  // namespace tenon::conform
