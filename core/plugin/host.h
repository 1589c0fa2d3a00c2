// The host's half of the plugin ABI: the services that it provides, and the conversion of a plugin's errors.
#pragma once

#include <memory>

#include "core/base/denormals.h"
#include "core/base/thread_pool.h"
#include "tenon/plugin.h"
#include "tenon/result.h"

namespace tenon {

const TenonHost& GetHostApi();

struct AbiThreads : TenonThreads {
  explicit AbiThreads(std::shared_ptr<ThreadPool> threads);

  std::shared_ptr<ThreadPool> pool;
};

Error ConvertPluginError(TenonCode code, const TenonMessage& message);

// Calls any ABI function, and undoes what it does to the thread's rounding mode or flush-to-zero.
template <class Function, class... Args>
auto InvokePlugin(Function function, Args&&... arguments) {
  const FloatControlGuard guard;
  return function(std::forward<Args>(arguments)...);
}

// Calls an ABI function whose last parameter is its TenonMessage.
template <class Function, class... Args>
Status CallPlugin(Function function, Args... arguments) {
  TenonMessage message;
  message.text[0] = '\0';
  const TenonCode code = InvokePlugin(function, arguments..., &message);
  return code == TENON_OK ? Status() : ConvertPluginError(code, message);
}

}  // namespace tenon
