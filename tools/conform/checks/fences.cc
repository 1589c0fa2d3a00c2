// Checks of asynchronous execution. Other checks wait immediately after a small `submit`, which rarely exposes a race.
#include "tools/conform/checks/check_context.h"

namespace tenon::conform {
namespace {

constexpr int kIterationCount = 4;

const Device& RequireFenceExtension(CheckContext& check_context) {
  if (!check_context.device().fences) throw MakeDeclinedOutcome("the device has no fence extension");
  return check_context.device();
}

bool IsOnDevice(const TenonBuffer& buffer) { return buffer.kind != TENON_MEMORY_HOST; }

// An asynchronous run whose submit, wait and verify steps the check orders.
struct PendingRun {
  PendingRun(InstanceRunner& runner, const TestVector& test_vector, uint32_t kinds = 0)
      : runner(runner), test_vector(test_vector), binding(runner.Bind(test_vector, {.kinds = kinds})) {}

  void Submit() { runner.instance().Submit(binding, fence).RequireSuccess(); }
  void Wait() { fence->Wait().RequireSuccess(); }
  // The same test vector passed synchronously, so any failure is attributed to the fence rule.
  void Verify(const char* scenario) {
    try {
      binding.Verify(test_vector);
    } catch (const CheckOutcome& outcome) {
      throw MakeRuleViolation(Rule::kFences, "{}: {}", scenario, outcome.detail);
    }
  }
  void CollectAndVerify(const char* scenario) {
    binding.CollectOutputs();
    Verify(scenario);
  }

  InstanceRunner& runner;
  const TestVector& test_vector;
  Binding& binding;
  std::optional<Fence> fence;
};

// Returns a size that keeps a run pending for a measurable time, or kDefaultSize if the device declines it. Verifies
// that size synchronously.
SymbolValues FindLongRunningSize(const Partition& partition) {
  const SymbolValues symbol_values = FindSizeForElementCount(*partition.test_graph, 100'000);
  const auto unsupported_reason = CatchDeclined([&] {
    const TestVector test_vector = partition.MakeTestVector(symbol_values);
    InstanceRunner runner(partition);
    Binding& binding = runner.Bind(test_vector, {});
    runner.instance().Run(binding, /*prefers_fence=*/false).RequireSuccess();
    binding.CollectOutputs();
    binding.Verify(test_vector);
  });
  return unsupported_reason ? kDefaultSize : symbol_values;
}

void CheckCompletionAfterWait(CheckContext& check_context, const GraphSpec& spec) {
  const Partition partition(RequireFenceExtension(check_context), spec);
  const TestVector test_vector = partition.MakeTestVector(FindLongRunningSize(partition));
  InstanceRunner runner(partition);
  for (uint32_t iteration = 0; iteration < kIterationCount; ++iteration) {
    PendingRun run(runner, test_vector, iteration * 0x55555555);
    run.Submit();
    run.Wait();
    run.CollectAndVerify("immediately after wait returned");
  }
}

// A download waits for the device's queue, which hides a fence signalled early. Resizing or destroying the instance
// exposes it.
void CheckReleaseAfterWait(CheckContext& check_context, const GraphSpec& spec) {
  const Partition partition(RequireFenceExtension(check_context), spec);
  const TestVector test_vector = partition.MakeTestVector(FindLongRunningSize(partition));
  const TestVector other = partition.MakeTestVector({1, 1, 1});
  for (int iteration = 0; iteration < kIterationCount; ++iteration) {
    InstanceRunner runner(partition);
    PendingRun run(runner, test_vector);
    run.Submit();
    run.Wait();
    if (iteration % 2 == 0) {
      CatchDeclined([&] { runner.Resize(other); });
    } else {
      runner.DestroyInstance();
    }
    run.CollectAndVerify("when the instance was resized or destroyed immediately after wait");
  }
}

void CheckConcurrentSubmissions(CheckContext& check_context, const GraphSpec& spec) {
  const Partition partition(RequireFenceExtension(check_context), spec);
  const TestVector slow = partition.MakeTestVector(FindLongRunningSize(partition));
  const TestVector quick = partition.MakeTestVector(kDefaultSize);
  InstanceRunner first(partition);
  for (int iteration = 0; iteration < kIterationCount; ++iteration) {
    InstanceRunner second(partition, iteration < 2 ? &first.context() : nullptr);
    PendingRun one(first, slow);
    one.Submit();
    PendingRun other(second, quick);
    other.Submit();
    for (PendingRun* run : iteration % 2 == 0 ? std::array{&one, &other} : std::array{&other, &one}) {
      RunOnThreads({[&] { run->Wait(); }});
      run->CollectAndVerify("with two runs pending");
    }
  }
}

void CheckTransferOrder(CheckContext& check_context, const GraphSpec& spec) {
  const Partition partition(RequireFenceExtension(check_context), spec);
  const TestVector test_vector = partition.MakeTestVector(FindLongRunningSize(partition));
  InstanceRunner runner(partition);
  for (int iteration = 0; iteration < kIterationCount; ++iteration) {
    PendingRun run(runner, test_vector);
    const std::span<const TenonBuffer> buffers = run.binding.buffers;
    if (!std::ranges::all_of(buffers.first(buffers.size() - 1), IsOnDevice))
      throw MakeDeclinedOutcome("the plugin prefers host memory for an input or output");
    run.Submit();
    if (iteration % 2 == 0) {
      run.CollectAndVerify("in a download after submit and before wait");
      run.Wait();
      continue;
    }
    const GuardedPages zeros(buffers[0].bytes + kHostPadding, "the source of upload");
    Upload(runner.context(), zeros.bytes().data(), buffers[0]);
    run.Wait();
    run.binding.CollectOutputs();
    if (test_vector.IsWithinTolerance(test_vector.region.outputs[0], run.binding.GetOutput(test_vector, 0))) continue;
    throw MakeRuleViolation(Rule::kFences, "an upload to input 0, after submit, changed the result");
  }
}

// The second instance reads the first one's output, synchronized only by submission order.
void CheckSubmissionOrder(CheckContext& check_context, const char* graph_text, const Encoding& encoding) {
  const Partition partition(RequireFenceExtension(check_context), check_context.MakeGraphSpec(graph_text, encoding));
  const SymbolValues symbol_values = FindLongRunningSize(partition);
  const TestVector producer_vector = partition.MakeTestVector(symbol_values);
  InstanceRunner first(partition);
  InstanceRunner second(partition, &first.context());
  first.Run(producer_vector, BufferPlacement());
  const std::vector<std::byte> intermediate = first.binding().GetOutput(producer_vector, 0);
  const TestVector consumer_vector(*partition.test_graph, partition.region, symbol_values, 0,
                                   check_context.settings.precision, intermediate);
  for (int iteration = 0; iteration < kIterationCount; ++iteration) {
    PendingRun one(first, producer_vector);
    PendingRun other(second, consumer_vector);
    const TenonBuffer& output = one.binding.buffers[partition.region.inputs.size()];
    const Requirement& written = first.requirements().outputs[0];
    const Requirement& read = second.requirements().inputs[0];
    if (!IsOnDevice(output) || output.kind != other.binding.buffers[0].kind || written.strides != read.strides ||
        written.bytes < read.bytes || written.padding < read.padding || written.alignment < read.alignment) {
      throw MakeDeclinedOutcome("the output's buffer requirements are incompatible with the input's");
    }
    other.binding.buffers[0] = output;
    one.Submit();
    other.Submit();
    other.Wait();
    other.CollectAndVerify("when one instance read the output of another's pending run");
    one.Wait();
  }
}

}  // namespace

void AddFenceChecks(Checks& checks) {
  AddBehaviorChecks(checks, "fences", GetCategoryGroups(),
                    {{"finished", Rule::kFences, CheckCompletionAfterWait},
                     {"released", Rule::kFences, CheckReleaseAfterWait},
                     {"several", Rule::kFences, CheckConcurrentSubmissions},
                     {"transfers", Rule::kFences, CheckTransferOrder}});
  constexpr std::pair<const char*, const char*> kChainableGraphs[] = {
      {"convolution", "CONV_2D x[n,h,w,8] w[8,3,3,8] b[8] padding=SAME stride_h=1 stride_w=1"},
      {"product", "FULLY_CONNECTED x[h,48] w[48,48] b[48]"},
      {"elementwise", "ADD x[n,h,w,8] x[n,h,w,8]"},
      {"other", "RELU x[n,h,w,8]"}};
  for (const auto& [name, graph_text] : kChainableGraphs) {
    for (const char* encoding : {"float32", "int8"}) {
      checks.push_back({fmt::format("fences/{}/in-order.{}", name, encoding), Rule::kFences,
                        [graph_text = graph_text, encoding](CheckContext& check_context) {
                          CheckSubmissionOrder(check_context, graph_text, GetEncoding(encoding));
                        }});
    }
  }
}

}  // namespace tenon::conform
