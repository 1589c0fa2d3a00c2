// Each fault injected into the test plugin must be detected by the intended check, under the expected rule.
#include <gtest/gtest.h>

#include "tests/conform/run_with_switches.h"

namespace tenon::conform {
namespace {

using enum Rule;

struct InjectedFault {
  const char* name;
  const char* check;
  Rule rule;
  const char* benign_options = "";  // Switches that the fault requires, and that are legal on their own.
};

// clang-format off
constexpr InjectedFault kInjectedFaults[] = {
    // The table, errors and verdicts
    {"lacks-run",                  "plugin/load",                                      kTable},
    {"crashes-on-loading",         "plugin/load",                                      kReturns},
    {"crashes-at-exit",            "plugin/exit",                                      kReturns},
    {"changes-driver",             "plugin/devices",                                   kDevices},
    {"ignores-options",            "plugin/options",                                   kOptions},
    {"needs-exact-struct-size",    "host/ADD/float/newer",                             kSucceeds},
    {"expects-contiguous-lists",   "op/ADD/float32/same",                              kValidRequirements, "pads-rows"},
    {"hangs",                      "op/RELU/float32/any",                              kReturns},
    {"exits",                      "op/RELU/float32/any",                              kReturns},
    {"throws-from-lookup",         "plugin/load",                                      kReturns},
    {"throws",                     "op/RELU/float32/any",                              kReturns},
    {"fails-to-run",               "op/RELU/float32/any",                              kSucceeds},
    {"fails-after-255-runs",                  "leaks/elementwise/runs",                           kSucceeds},
    {"gives-no-reason",            "op/RELU/float32/any",                              kErrors},
    {"invalid-error-code",              "op/RELU/float32/any",                              kErrors},
    {"overflows-message",          "op/RELU/float32/any",                              kErrors},
    {"changes-rounding",           "op/RELU/float32/any",                              kFloatingPointMode},
    {"keeps-sized-graph",          "op/RELU/float32/any",                              kBorrowedLifetime},
    {"answers-out-of-range",       "query/unknown-operators",                          kVerdicts},
    {"declines-without-reason",    "query/unknown-operators",                          kVerdicts},
    {"inconsistent-verdicts",           "query/convolution/steady",                         kVerdicts},
    {"matches-names-by-prefix",    "query/unknown-operators",                          kUnknownOperator},

    // Values
    {"square-strides",             "op/CONV_2D/float32/window.2x1.VALID",              kValues},
    {"ignores-dilation",           "op/CONV_2D/float32/dilated.1x3.VALID",             kValues},
    {"pads-wrong-side",            "op/CONV_2D/float32/window.2x2.SAME",               kValues},
    {"pads-with-stored-zero",      "op/CONV_2D/int8/window.1x1.SAME",                  kValues},
    {"uses-first-scale",           "op/CONV_2D/per-channel/window.1x1.VALID",          kValues},
    {"ignores-bias",               "op/FULLY_CONNECTED/int8/rows.odd",                 kValues},
    {"ignores-activation",         "op/ADD/int8/fused.same.RELU",                      kValues},
    {"relu6-unbounded",           "op/FULLY_CONNECTED/float32/fused.RELU6",           kValues},
    {"wraps-around",               "op/ADD/int8",                                      kValues},
    {"zero-point-off-by-one",         "op/ADD/int8/same",                                 kBias},
    {"computes-in-float16",        "op/ADD/float32/same",                              kValues},
    {"computes-in-float16",        "precision/exact/ADD/same",                         kPrecision},
    {"needs-aligned-constants",    "op/FULLY_CONNECTED/float32/rows.small",            kValues},
    {"broadcasts-by-repeating",    "broadcast/ADD/float32",                            kResize},
    {"wrong-tail",                 "tails/RELU/float32/any",                           kValues},
    {"16-bit-index",               "size/ADD/float/long",                              kValues},
    {"wrong-past-a-million",       "size/RELU/float/huge",                             kValues},
    {"clamps-indices",             "invalid/GATHER/float32/rows.live.int32",           kInvalidData},
    {"trusts-input-order",         "op/SUB/float32",                                   kValues},
    {"holds-64-nodes",             "crowd/relu/float32/deep",                          kAllWritten},
    {"fuses-away-outputs",         "chain/perceptron/float32/kept",                    kAllWritten},

    // Resizing
    {"keeps-first-size",              "resize/ADD/float/grow",                            kResize},
    {"only-grows",                 "resize/RELU/float/shrink",                         kBounds},
    {"compares-counts",            "resize/CONV_2D/float/reshape",                     kResize},
    {"keeps-first-operands",          "operands/SLICE/float32/moving",                    kResize},
    {"sets-up-only-on-moving",     "resize/RELU/float/in-place",                       kBounds},
    {"stale-requirements",         "resize/RELU/float/grow",                           kValidRequirements},
    {"requirements-only-grow",     "resize/RELU/float/requirements",                   kFreshRequirements},
    {"odd-alignment",              "op/RELU/float32/any",                              kValidRequirements},
    {"divides-by-count",           "resize/RELU/float/empty",                          kReturns},

    // Buffers
    {"keeps-first-buffers",        "buffers/CONV_2D/float/moved",                      kBorrowedLifetime, "batch-of-one-only"},
    {"keeps-first-buffers",        "buffers/RELU/float/moved",                         kBorrowedLifetime},
    {"keeps-first-buffers",        "buffers/RELU/float/moved",                         kBorrowedLifetime, "device-memory"},
    {"caches-inputs-by-address",   "buffers/RELU/float/rewritten",                     kRebinding},
    {"trusts-buffer-size",         "buffers/RELU/float/roomy",                         kRebinding},
    {"needs-more-alignment",       "buffers/RELU/float/moved",                         kRebinding},
    {"expects-zeroed-scratch",     "buffers/RELU/float/moved",                         kRebinding},
    {"multiplies-padding-by-zero", "buffers/ADD/float/bounds",                         kAllWritten},
    {"overruns-by-a-byte",         "buffers/RELU/float/bounds",                        kBounds},
    {"reads-past-padding",         "buffers/RELU/float/bounds",                        kBounds},
    {"reads-before-start",         "buffers/RELU/float/bounds",                        kBounds},
    {"writes-input",               "op/RELU/float32/any",                              kReadOnly},
    {"packs-weights-in-place",     "op/FULLY_CONNECTED/float32/rows.small",            kReadOnly},
    {"skips-last-element",         "op/RELU/int8/any",                                 kAllWritten},
    {"false-alias",                "buffers/RELU/float/aliased",                       kSameAsInput},
    {"expects-alias",              "op/RESHAPE/float32/to.flat",                       kAllWritten},

    // Sharing, threads and leaks
    {"keeps-sizes-in-program",     "sharing/RELU/float/instances",                     kBounds},
    {"caches-weights-by-name",     "sharing/FULLY_CONNECTED/float/programs",           kIndependent},
    {"caches-weights-by-address",  "sharing/convolution/reloaded",                     kIndependent},
    {"crashes-if-never-resized",   "sharing/elementwise/teardown",                     kReturns},
    {"tied-to-one-thread",         "threads/RELU/float/handed-over",                   kSucceeds},
    {"static-workspace",           "threads/elementwise/overlapping",                  kThreads},
    {"eight-workers-at-most",      "threads/FULLY_CONNECTED/float/many-workers",       kPool},
    {"expects-tasks-in-order",     "op/FULLY_CONNECTED/float32/rows.odd",              kValues},
    {"leaks-devices",              "plugin/leaks",                                     kLeaks},
    {"leaks-programs",             "leaks/RELU/float/brief",                           kLeaks},
    {"leaks-instances",            "leaks/elementwise/instances",                      kLeaks},
    {"leaks-descriptors",          "leaks/RELU/float/brief",                           kLeaks},
    {"leaks-resizes",              "leaks/elementwise/resizes",                        kLeaks},
    {"leaks-runs",                 "leaks/elementwise/runs",                           kLeaks},

    // Device memory
    {"upload-ignores-offset",      "memory/elementwise/parts",                         kMemory, "device-memory"},
    {"downloads-whole-words",      "memory/elementwise/parts",                         kMemory, "device-memory"},
    {"uploads-later",              "memory/elementwise/parts",                         kBorrowedLifetime, "device-memory"},
    {"drops-last-chunk",           "memory/elementwise/sizes",                         kMemory, "device-memory"},
    {"allocations-overlap",        "memory/elementwise/separate",                      kMemory, "device-memory"},
    {"run-ignores-offsets",        "buffers/RELU/float/moved",                         kReadOnly, "device-memory"},
    {"overruns-by-a-byte",         "buffers/RELU/float/bounds",                        kBounds, "device-memory"},
    {"writes-input",               "op/RELU/float32/any",                              kReadOnly, "device-memory"},
    {"never-releases",             "leaks/elementwise/instances",                      kLeaks, "device-memory"},

    // Fences
    {"lacks-wait",                 "plugin/load",                                      kExtensions, "fences"},
    {"signals-early",              "fences/elementwise/finished",                      kFences, "fences"},
    {"signals-early",              "fences/elementwise/released",                      kFences, "fences device-memory"},
    {"keeps-io",                   "fences/elementwise/finished",                      kBorrowedLifetime, "fences"},
    {"holds-one-submission",       "fences/elementwise/several",                       kFences, "fences"},
    {"runs-newest-first",          "fences/other/in-order.float32",                    kFences, "fences device-memory"},
    {"download-skips-queue",         "fences/elementwise/transfers",                     kFences, "fences device-memory"},
    {"upload-skips-queue",           "fences/elementwise/transfers",                     kFences, "fences device-memory"},
    {"wait-hides-failures",        "invalid/GATHER/float32/rows.live.int32",           kInvalidData, "fences"},
    {"leaks-fences",               "leaks/elementwise/runs",                           kLeaks, "fences"},

    // The other extensions
    {"ignores-revisions",          "plugin/extensions",                                kExtensions},
    {"costs-nan",                  "plugin/cost",                                      kCost},
    {"infers-no-rank",             "plugin/shape-rules",                               kShapeRules},
    {"loses-saved-weight",         "cache/CONV_2D/float32/window.1x1.SAME",            kCache},
    {"saves-constant-address",     "cache/CONV_2D/float32/window.1x1.SAME",            kBorrowedLifetime},
    {"saves-library-address",      "cache/elementwise/another-process",                kReturns},
    {"leaks-loads",                "leaks/elementwise/saves",                          kLeaks},

    // Updates in place
    {"updates-any-input",          "state/activated/float32",                          kUpdatedInput, "state"},
    {"updates-live-input",         "state/read-later/float32/difference",              kInPlace, "state"},
    {"skips-save",                 "state/slice/float32/rows",                         kSavedRegions, "state"},
    {"skips-save",                 "state/twice/float32/inner",                        kSavedRegions, "state fences device-memory"},
    {"saves-first-run-only",       "state/slice/float32/column",                       kSavedRegions, "state"},
    {"saves-after-writing",        "state/slice/float32/rows",                         kSavedRegions, "state"},
    {"saves-past-the-end",         "state/slice/float32/rows",                         kSavedRegions, "state"},
    {"saves-whole-buffer",         "state/slice/float32/rows",                         kSavedBytes, "state"},
    {"ignores-failed-save",        "state/slice/float32/rows",                         kFailedSave, "state"},
    {"copy-ignores-stride",        "memory/elementwise/copy",                          kDeviceCopy, "state device-memory"},
    {"copies-newest-first",        "memory/elementwise/copy",                          kDeviceCopy, "state device-memory"},

    // Huge sizes
    {"32-bit-bytes",               "resize/RELU/float/refused",                        kValidRequirements},
    {"stays-refused",              "resize/RELU/float/refused",                        kDeclinedResize},
    {"32-bit-addresses",           "memory/elementwise/exhaustion",                    kMemory, "device-memory"},
};
// clang-format on

TEST(Conform, DetectsEachInjectedFault) {
  for (const InjectedFault& injected_fault : kInjectedFaults) {
    SCOPED_TRACE(fmt::format("{} {}, in {}", injected_fault.name, injected_fault.benign_options, injected_fault.check));
    const Report report =
        RunSuiteWithSwitches(fmt::format("{} {}", injected_fault.name, injected_fault.benign_options),
                             {injected_fault.check}, injected_fault.name == std::string("hangs") ? 1 : 20);
    if (report.results.back().detail == kMemoryLimitUnavailable) continue;  // As under a sanitizer.
    EXPECT_FALSE(report.GetStatus().ok());
    const auto failure = std::ranges::find_if(report.results, IsFailure, &CheckResult::outcome);
    if (failure == report.results.end()) continue;
    EXPECT_TRUE(failure->id.starts_with(injected_fault.check)) << failure->id;
    EXPECT_STREQ(GetRuleText(failure->rule).number, GetRuleText(injected_fault.rule).number) << failure->detail;
  }
}

TEST(Conform, PassesSameChecksWithoutInjectedFaults) {
  std::map<std::string, std::vector<std::string>> checks;
  for (const InjectedFault& injected_fault : kInjectedFaults)
    checks[injected_fault.benign_options].emplace_back(injected_fault.check);
  for (const auto& [benign_options, filters] : checks)
    EXPECT_EQ(FormatFailures(RunSuiteWithSwitches(benign_options, filters)), "") << benign_options;
}

}  // namespace
}  // namespace tenon::conform
