#include "core/tune/profile.h"

#define XXH_INLINE_ALL
#include <xxhash.h>

#include <fstream>
#include <nlohmann/json.hpp>
#include <thread>

#include "core/base/output_file.h"
#include "core/plugin/plugin_library.h"
#include "core/selection/selection.h"
#include "tenon/option_table.h"

namespace tenon {
namespace {

using Json = nlohmann::ordered_json;

constexpr const char* kFormat = "tenon-profile";
constexpr int kVersion = 1;  // Changes whenever a field's meaning does.

std::string ComputeHash(std::span<const std::byte> bytes) {
  const XXH128_hash_t hash = XXH3_128bits(bytes.data(), bytes.size());
  return fmt::format("{:016x}{:016x}", hash.high64, hash.low64);
}

std::string HashModelFiles(const ModelFile& file) {
  std::string hashes = ComputeHash(file.bytes.span());
  for (const SharedBytes& external_file : file.external_files) hashes += ComputeHash(external_file.span());
  return hashes;
}

std::string DescribeProcessor() {
  std::ifstream info("/proc/cpuinfo");
  std::string text = fmt::format("{} CPUs", std::thread::hardware_concurrency());
  for (std::string line; std::getline(info, line) && !line.empty();) {
    const bool identifies = line.starts_with("model") || line.starts_with("CPU part");
    if (identifies) text += "," + line.substr(line.find(':') + 1);
  }
  return EscapeText(text);
}

// Every plugin counts, since a new build of one that was slower may now be fastest. Their paths do not.
std::string HashPluginBuilds(const std::vector<std::string>& accelerators) {
  std::vector<std::string> files = ListPluginFiles();
  for (const std::string& accelerator : accelerators) {
    if (IsPluginPath(accelerator)) files.push_back(SplitDevice(accelerator).first);
  }
  std::string hashes;
  for (const std::string& path : files) {
    if (const Result<SharedBytes> bytes = SharedBytes::MapFile(path); bytes.ok()) hashes += ComputeHash(bytes->span());
  }
  return ComputeHash(std::as_bytes(std::span(hashes)));
}

std::string DescribeDevice(const std::string& accelerator, const Options& options) {
  if (accelerator == "auto" || accelerator == "reference") return accelerator;
  const auto [plugin, index] = SplitDevice(accelerator);
  const Result<const PluginLibrary*> library = FindPlugin(plugin, options);
  if (!library.ok()) return "missing";
  const Result<std::vector<DeviceInfo>> devices = (*library)->ListDevices();
  if (!devices.ok() || index >= devices->size()) return "missing";
  return (*devices)[index].name + " " + (*devices)[index].driver;
}

struct Condition {
  const char* field;
  const char* subject;  // Completes "the file was made for another".
  std::string (*get_current_value)(const ModelFile& file, const Options& options);
};

// Devices come last: listing them loads their plugins, whose builds must be verified first.
constexpr Condition kConditions[] = {
    {"model", "model", [](const ModelFile& file, const Options&) { return HashModelFiles(file); }},
    {"signature", "signature", [](const ModelFile&, const Options& o) { return EscapeText(o.signature); }},
    {"batched", "value of the option `batched`",
     [](const ModelFile&, const Options& o) { return std::string(o.batched ? "true" : ""); }},
    {"precision", "precision",
     [](const ModelFile&, const Options& o) { return std::string(GetPrecisionName(o.precision)); }},
    {"machine", "machine", [](const ModelFile&, const Options&) { return DescribeProcessor(); }},
    {"plugins", "build of the plugins",
     [](const ModelFile&, const Options& o) { return HashPluginBuilds(o.accelerators); }},
    {"devices", "device or driver",
     [](const ModelFile&, const Options& o) {
       std::vector<std::string> devices(o.accelerators.size());
       std::ranges::transform(o.accelerators, devices.begin(),
                              [&](const auto& name) { return DescribeDevice(name, o); });
       return EscapeText(Join(devices, "; "));
     }},
};

Result<Json> ReadProfile(const std::string& path) {
  TENON_ASSIGN(const SharedBytes bytes, SharedBytes::MapFile(path));
  const auto* text = reinterpret_cast<const char*>(bytes.data());
  // No value in a profile is nested deeper, and copying or comparing a deep value would recurse.
  const auto is_shallow = [](int depth, Json::parse_event_t, const Json&) { return depth <= 2; };
  Json profile = Json::parse(text, text + bytes.size(), is_shallow, /*allow_exceptions=*/false);
  if (!profile.is_object() || profile["format"] != kFormat) return MakeInvalidInputError("the file is not a profile");
  if (profile["version"] != kVersion)
    return MakeInvalidInputError("the file is not of version {}, which this Tenon reads", kVersion);
  const Json& accelerators = profile["accelerators"];
  if (!accelerators.is_array() ||
      !std::all_of(accelerators.begin(), accelerators.end(), std::mem_fn(&Json::is_string))) {
    return MakeInvalidInputError("the field 'accelerators' is damaged; expected a list of strings");
  }
  return profile;
}

Result<Options> LoadProfileOptions(const ModelFile& file, Options options) {
  TENON_ASSIGN(Json profile, ReadProfile(options.profile));
  options.accelerators = profile["accelerators"].get<std::vector<std::string>>();
  for (const Condition& condition : kConditions) {
    // A field that is absent counts as empty.
    if (profile.value(condition.field, Json("")) != condition.get_current_value(file, options))
      return MakeInvalidInputError("the file was made for another {}", condition.subject);
  }
  return options;
}

}  // namespace

Status CheckProfilePath(const std::string& path) {
  if (path.empty()) return {};
  // A profile that is damaged, or of another version, may be replaced too.
  return CheckOutputPath(path, "a profile", RecognizePrefix(fmt::format(R"({{"format":"{}")", kFormat)));
}

Status SaveProfile(const std::string& path, const ModelFile& file, const Options& tuned) {
  Json profile = {{"format", kFormat}, {"version", kVersion}, {"accelerators", tuned.accelerators}};
  for (const Condition& condition : kConditions) {
    profile[condition.field] = condition.get_current_value(file, tuned);
  }
  return WriteOutputFile(path, {profile.dump(2, ' ', /*ensure_ascii=*/true, Json::error_handler_t::replace), "\n"});
}

Options ApplyProfile(const ModelFile& file, Options options) {
  if (options.profile.empty()) return options;
  Result<Options> tuned = LoadProfileOptions(file, options);
  if (tuned.ok()) return *std::move(tuned);
  ReportEvent(options, {Event::Kind::kNote, "",
                        fmt::format("the profile {} is ignored: {}. Run `tenon tune` to make a new one.",
                                    QuoteText(options.profile), tuned.error().message)});
  return options;
}

}  // namespace tenon
