// Checks with several devices, programs, contexts, instances and threads, and of their destruction order.
#include <chrono>

#include "tools/conform/checks/check_context.h"

namespace tenon::conform {
namespace {

constexpr SymbolValues kOtherSize = {3, 8, 12};

GraphSpec ReseedWeights(GraphSpec spec) {
  spec.seed = ~spec.seed;
  return spec;
}

// Both are resized before either runs, and each is then run after the other has changed.
void InterleaveRuns(InstanceRunner& first, InstanceRunner& second, const SymbolValues& second_size = kOtherSize) {
  first.Resize(first.partition.MakeTestVector(kDefaultSize));
  second.Resize(second.partition.MakeTestVector(second_size));
  first.RunAt(kDefaultSize);
  second.RunAt(second_size);
  first.RunAt(kDefaultSize);
  first.RunAt({1, 2, 3});
  second.RunAt(second_size);
  first.DestroyInstance();
  second.RunAt(second_size);
}

void CheckTwoInstances(CheckContext& check_context, const GraphSpec& spec) {
  const Partition partition(check_context.device(), spec);
  InstanceRunner first(partition);
  for (const SymbolValues& size : {kOtherSize, kDefaultSize}) {
    InstanceRunner second(partition, size.n == kDefaultSize.n ? nullptr : &first.context());
    InterleaveRuns(first, second, size);
  }
}

void CheckTwoPrograms(CheckContext& check_context, const GraphSpec& spec) {
  const Partition one(check_context.device(), spec);
  const Partition other(check_context.device(), ReseedWeights(spec));
  InstanceRunner first(one);
  InstanceRunner second(other, &first.context());
  InterleaveRuns(first, second, kDefaultSize);
}

// A workspace that the context's instances share must move when the second needs more of it.
void CheckTwoPartitions(CheckContext& check_context, const GraphSpec& spec) {
  const Partition one(check_context.device(), spec);
  InstanceRunner first(one);
  for (const CaseGroup& group : GetCategoryGroups()) {
    CatchDeclined([&] {
      const Partition other(check_context.device(), check_context.SelectGraph(group));
      InstanceRunner second(other, &first.context());
      InterleaveRuns(first, second, FindSizeForElementCount(*other.test_graph, 20'000));
    });
  }
  first.RunAt(kDefaultSize);
}

void CheckTwoDevices(CheckContext& check_context, const GraphSpec& spec) {
  const Device persistent_device(check_context.setup());
  const Partition one(persistent_device, spec);
  InstanceRunner first(one);
  {
    DeviceSetup setup = check_context.setup();
    setup.thread_pool = TestThreadPool(5);
    setup.precision = Precision::kReduced;
    CatchDeclined([&] {
      const Device temporary_device(setup);
      GraphSpec is_low_precision = ReseedWeights(spec);
      is_low_precision.is_low_precision = true;
      const Partition other(temporary_device, is_low_precision);
      InstanceRunner second(other);
      InterleaveRuns(first, second);
    });
  }
  first.RunAt(kDefaultSize);
}

// Simulates an app that unloads a model and loads another whose weights are mapped at the same addresses.
void CheckModelReload(CheckContext& check_context, const GraphSpec& spec) {
  const size_t mark = GuardedPages::GetMark();
  for (const GraphSpec& each : {spec, ReseedWeights(spec)}) {
    GuardedPages::Rewind(mark);
    const Device device(check_context.setup());
    const Partition partition(device, each);
    InstanceRunner(partition).RunAt(kDefaultSize);
  }
}

void CheckTeardownOrder(CheckContext& check_context, const GraphSpec& spec) {
  const Partition partition(check_context.device(), spec);
  const TestVector test_vector = partition.MakeTestVector(kDefaultSize);
  InstanceRunner survivor(partition);
  survivor.Run(test_vector);
  // The instance's last lifecycle step: 0 is none, 1 is create, 2 is resize, 3 is run.
  for (const int steps : {0, 1, 2, 3}) {
    for (const bool program_goes_first : {false, true}) {
      std::optional<Context> context(std::in_place, check_context.device());
      auto program = std::make_shared<const Program>(partition, test_vector);
      if (steps == 1) const Instance unused(program, *context);
      if (steps == 2) InstanceRunner(partition, &*context, program).Resize(test_vector);
      if (steps == 3) InstanceRunner(partition, &*context, program).Run(test_vector);
      if (program_goes_first) {
        program.reset();
        InstanceRunner(partition, &*context).Run(test_vector);
      } else {
        context.reset();
        InstanceRunner(partition, nullptr, program).Run(test_vector);
      }
    }
  }
  survivor.Run(test_vector);
}

// Each thread exits before the next one starts.
void CheckThreadMigration(CheckContext& check_context, const GraphSpec& spec) {
  std::optional<Partition> partition;
  std::optional<InstanceRunner> runner;
  const Device& device = check_context.device();
  RunOnThreads(
      {[&] { runner.emplace(partition.emplace(device, spec)).Resize(partition->MakeTestVector(kDefaultSize)); }});
  RunOnThreads({[&] { runner->RunAt(kDefaultSize); }});
  runner->RunAt(kDefaultSize);
  RunOnThreads({[&] {
    runner.reset();
    partition.reset();
  }});
}

// Spends nearly all of `duration` in the plugin, so that calls overlap even on one core.
void RunForDuration(const Partition& partition, const TestVector& test_vector, std::chrono::milliseconds duration) {
  InstanceRunner runner(partition);
  Binding& binding = runner.Bind(test_vector, {});
  std::vector<std::byte> verified_output;
  const auto end = std::chrono::steady_clock::now() + duration;
  for (int run = 0; run < 4 || std::chrono::steady_clock::now() < end; ++run) {
    runner.Execute().RequireSuccess();
    binding.CollectOutputs();
    std::vector<std::byte> output = binding.GetOutput(test_vector, 0);
    if (output != verified_output) binding.Verify(test_vector);
    verified_output = std::move(output);
  }
}

// Both threads use one program, which for a device of fixed shapes means one size.
template <int kMilliseconds>
void CheckConcurrentRuns(CheckContext& check_context, const GraphSpec& spec) {
  const Partition partition(check_context.device(), spec);
  const TestVector first = partition.MakeTestVector(FindSizeForElementCount(*partition.test_graph, 8'000));
  const TestVector second = partition.MakeTestVector(
      FindSizeForElementCount(*partition.test_graph, check_context.setup().takes_fixed_shapes ? 8'000 : 3'000));
  const std::chrono::milliseconds duration(kMilliseconds);
  RunOnThreads(
      {[&] { RunForDuration(partition, first, duration); }, [&] { RunForDuration(partition, second, duration); }});
}

void CheckConcurrentCompiles(CheckContext& check_context, const GraphSpec& spec) {
  const Device& device = check_context.device();
  const auto work = [&](const GraphSpec& thread_spec, const SymbolValues& symbol_values) {
    for (int iteration = 0; iteration < 12; ++iteration) {
      const Partition partition(device, thread_spec);
      InstanceRunner runner(partition);
      RunSeries(runner, std::array{symbol_values, SymbolValues{1, 2, 3}});
    }
  };
  RunOnThreads({[&] { work(spec, kDefaultSize); }, [&] { work(ReseedWeights(spec), kOtherSize); }});
}

template <size_t kCount, bool kIsConcurrent>
void CheckWorkerCount(CheckContext& check_context, const GraphSpec& spec) {
  const Device& device = check_context.GetOrOpenDevice(fmt::format("{} workers", kCount), [](DeviceSetup& setup) {
    setup.thread_pool = TestThreadPool(kCount, kIsConcurrent);
  });
  const Partition partition(device, spec);
  InstanceRunner(partition).RunAt(FindSizeForElementCount(*partition.test_graph, 20'000));
}

void CheckNewerHost(CheckContext& check_context, const GraphSpec& spec) {
  const Partition partition(check_context.GetOrOpenDevice(
                                "newer host", [](DeviceSetup& setup) { setup.host_mode = HostMode::kNewerVersion; }),
                            spec);
  InstanceRunner(partition).RunAt(kDefaultSize);
}

}  // namespace

void AddSharingChecks(Checks& checks) {
  AddBehaviorChecks(checks, "host", GetCaseGroups(), {{"newer", Rule::kNewerHost, CheckNewerHost}});
  AddBehaviorChecks(
      checks, "sharing", GetCaseGroups(),
      {{"instances", Rule::kIndependent, CheckTwoInstances}, {"programs", Rule::kIndependent, CheckTwoPrograms}});
  AddBehaviorChecks(checks, "sharing", GetCategoryGroups(),
                    {{"partitions", Rule::kIndependent, CheckTwoPartitions},
                     {"devices", Rule::kIndependent, CheckTwoDevices},
                     {"reloaded", Rule::kIndependent, CheckModelReload},
                     {"teardown", Rule::kTeardown, CheckTeardownOrder}});
  AddBehaviorChecks(checks, "threads", GetCaseGroups(),
                    {{"handed-over", Rule::kThreads, CheckThreadMigration},
                     {"overlapping", Rule::kThreads, CheckConcurrentRuns<8>},
                     {"one-worker", Rule::kPool, CheckWorkerCount<1, false>},
                     {"four-workers", Rule::kPool, CheckWorkerCount<4, true>},
                     {"many-workers", Rule::kPool, CheckWorkerCount<67, false>}});
  AddBehaviorChecks(checks, "threads", GetCategoryGroups(),
                    {{"overlapping", Rule::kThreads, CheckConcurrentRuns<120>},
                     {"compiling", Rule::kThreads, CheckConcurrentCompiles}});
}

}  // namespace tenon::conform
