#include "core/run/execution_context.h"

namespace tenon {

ExecutionContext::ExecutionContext(const Placer& placer, std::vector<Variable*> variables)
    : placer(placer),
      threads(ThreadPool::GetShared(placer.options().threads)),
      variables(std::move(variables)),
      is_device_lost(placer.candidates().size()),
      context_generations(placer.candidates().size()),
      contexts_(placer.candidates().size()),
      restart_counts_(placer.candidates().size()) {}

Result<Context*> ExecutionContext::GetOrCreateContext(int accelerator) {
  if (!contexts_[accelerator]) {
    if (!restart_counts_[accelerator])
      restart_counts_[accelerator] = placer.candidates()[accelerator].accelerator->RestartIfLost();
    TENON_ASSIGN(contexts_[accelerator], placer.candidates()[accelerator].accelerator->CreateContext());
  }
  return contexts_[accelerator].get();
}

void ExecutionContext::RecoverLostDevices() {
  for (size_t accelerator = 0; accelerator < contexts_.size(); ++accelerator) {
    if (!restart_counts_[accelerator]) continue;
    const int restart_count = placer.candidates()[accelerator].accelerator->RestartIfLost();
    if (std::exchange(restart_counts_[accelerator], restart_count) == restart_count) continue;
    contexts_[accelerator].reset();
    is_device_lost[accelerator] = false;
    ++context_generations[accelerator];
    ++fallback_count;  // Makes every stage prepare again.
  }
}

void ExecutionContext::ReleaseContexts() {
  for (std::shared_ptr<Context>& context : contexts_) {
    if (context.use_count() == 1) context.reset();
    if (context) context->ReleaseWorkspace();
  }
}

}  // namespace tenon
