// The results of the conformance suite, for people, for scripts and for CI.
#pragma once

#include <string>

#include "tools/conform/conform.h"

namespace tenon::cli {

// On standard error, which must be a terminal. The line is erased at the end.
void DrawProgress(const conform::Report& partial_report, size_t total);

void PrintConformance(const conform::Settings& settings, const conform::Report& report);
std::string FormatConformanceJson(const conform::Settings& settings, const conform::Report& report);
std::string FormatConformanceJunit(const conform::Settings& settings, const conform::Report& report);
// How that text starts, without its whitespace.
inline constexpr char kJunitPrefix[] =
    R"(<?xmlversion="1.0"encoding="utf-8"?><testsuites><testsuitename="tenonconform)";

}  // namespace tenon::cli
