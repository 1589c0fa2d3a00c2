// A tuning profile: it applies, or a note says why not.
#include "core/tune/profile.h"
#include "tenon/tenon.h"
#include "tests/fuzz/fuzz.h"

namespace tenon::fuzz {
namespace {

const Model& GetExampleModel() {
  static const Model kModel = *Model::Open(TENON_EXAMPLE_MODEL);
  return kModel;
}

std::string GetProfilePath() { return GetScratchDirectory() + "/profile.json"; }

}  // namespace

const std::vector<std::string>& GetExamples() {
  static const std::vector<std::string> kExamples = [] {
    Require(SaveProfile(GetProfilePath(), GetExampleModel().file(), {.accelerators = {"xnnpack:0", "reference"}}).ok(),
            "the profile is saved");
    return std::vector{ReadFile(GetProfilePath())};
  }();
  return kExamples;
}

void TestInput(std::string_view input) {
  // A path would make the fuzzer load whichever library it names.
  for (const std::string_view path_fragment : {"/", "\\u", ".so"}) {
    if (input.contains(path_fragment)) return;
  }
  const bool is_intact = input == GetExamples()[0];
  WriteFile(GetProfilePath(), input);
  bool has_event = false;
  Options options = {.profile = GetProfilePath(), .threads = 1};
  options.on_event = [&](const Event& event) {
    RequireWellFormedError({ErrorCode::kInvalidInput, event.message});
    has_event = true;
  };
  const Options applied = ApplyProfile(GetExampleModel().file(), options);
  Require(!has_event || (!is_intact && applied.accelerators.empty()), "a profile applies completely or not at all");
  if (!has_event) Require(Succeeded(GetExampleModel().Compile(options)), "a profile never stops a model from running");
}

}  // namespace tenon::fuzz
