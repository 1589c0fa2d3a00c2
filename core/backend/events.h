// Delivers fallbacks and notes to the app's callback.
#pragma once

#include "tenon/options.h"

namespace tenon {

inline void ReportEvent(const Options& options, const Event& event) {
  if (options.on_event) options.on_event(event);
}

}  // namespace tenon
