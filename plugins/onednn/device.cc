// The plugin's entry point, and its one device: the CPU.
#if defined(__x86_64__)
#include <cpuid.h>
#endif

#include <cmath>

#include "program.h"
#include "tenon/plugin/options.hpp"

namespace tenon::onednn {
namespace {

// The instructions that oneDNN will find. Asking it would load its library.
struct CpuFeatures {
  bool vnni = false, bfloat16 = false, amx = false;
};

CpuFeatures DetectCpuFeatures() {
#if defined(__x86_64__)
  constexpr unsigned kAmxBfloat16 = 1 << 22;
  unsigned a = 0, b = 0, c = 0, d = 0;
  const bool bfloat16 = __builtin_cpu_supports("avx512bf16");
  const bool amx = bfloat16 && __get_cpuid_count(7, 0, &a, &b, &c, &d) && (d & kAmxBfloat16);
  return {static_cast<bool>(__builtin_cpu_supports("avx512vnni")), bfloat16, amx};
#else
  return {};
#endif
}

bool IsLargeLayer(plugin::Tensor weights, int64_t min_depth) {
  return weights.dim(0) >= 64 && weights.count() / weights.dim(0) >= min_depth;
}

bool AreFinite(plugin::Tensor weights) {
  if (weights.type() == TENON_FLOAT16) {
    return std::none_of(weights.data<uint16_t>(), weights.data<uint16_t>() + weights.count(),
                        [](uint16_t bits) { return (bits & 0x7c00) == 0x7c00; });
  }
  return std::all_of(weights.data<float>(), weights.data<float>() + weights.count(),
                     [](float value) { return std::isfinite(value); });
}

class Device : public plugin::Device {
 public:
  static std::vector<plugin::DeviceInfo> List() { return {{.name = "CPU", .driver = GetLibraryName()}}; }

  Device(uint32_t /*index*/, const TenonDeviceConfig& config)
      : threads_(*config.threads),
        precision_(config.precision),
        is_automatic_((config.flags & TENON_CONFIG_AUTOMATIC) != 0) {
    const auto split = plugin::DeviceOptions(config, {"split"}).GetChoice("split", {"always", "never"});
    if (split) splits_floats_ = split == "always" && cpu_.bfloat16;
  }

  void Query(plugin::Graph graph, plugin::Verdicts verdicts) override {
    plugin::QuerySupportedNodes(graph, verdicts, [&](plugin::Node node) -> plugin::UnsupportedReason {
      if (auto reason = GetUnsupportedReason(node)) return reason;
      if (!is_automatic_ || IsFasterThanBaseline(node)) return {};
      return "`auto` uses onednn only for large float layers at reduced precision on AMX; name onednn in the "
             "accelerators to run more";
    });
  }

  std::unique_ptr<plugin::Program> Compile(plugin::Graph partition) override {
    auto program = std::make_unique<Program>(partition, threads_);
    for (uint32_t index = 0; index < partition.node_count(); ++index) {
      const plugin::Node node = partition.node(index);
      program->layers.emplace_back(node, SelectArithmetic(node.input(1)));
      program->buffers.AddStep(node.inputs().first(1), node.outputs());
    }
    program->buffers.Finish();
    return program;
  }

 private:
  // Only unsplit bfloat16 on AMX outruns xnnpack by more than the cost of loading the library and of lost fusion.
  bool IsFasterThanBaseline(plugin::Node node) const {
    const plugin::Tensor weights = node.input(1), output = node.output();
    const bool has_few_rows = output.is_sized() && output.count() < 16 * weights.dim(0);
    return cpu_.amx && precision_ == TENON_PRECISION_REDUCED && output.type() == TENON_FLOAT32 && !has_few_rows &&
           IsLargeLayer(weights, 128);
  }

  const Arithmetic& SelectArithmetic(plugin::Tensor weights) const {
    if (weights.type() == TENON_INT8) {
      if (cpu_.vnni) return kInt8;
      throw plugin::Failure(TENON_UNSUPPORTED, "this CPU lacks VNNI, without which oneDNN's int8 sums can saturate");
    }
    if (precision_ == TENON_PRECISION_REDUCED && cpu_.bfloat16) return kBfloat16;
    // Small layers are slower when split, and have too few terms for the rounding to average out.
    return precision_ != TENON_PRECISION_EXACT && splits_floats_ && IsLargeLayer(weights, 64) && AreFinite(weights)
               ? kSplitBfloat16
               : kFloat32;
  }

  const TenonThreads& threads_;
  int32_t precision_;
  bool is_automatic_;
  CpuFeatures cpu_ = DetectCpuFeatures();
  bool splits_floats_ = cpu_.amx;
};

}  // namespace
}  // namespace tenon::onednn

extern "C" const TenonPlugin* tenon_plugin_entry(const TenonHost* host) {
  return tenon::plugin::Export<tenon::onednn::Device>(host, "onednn", TENON_VERSION);
}
