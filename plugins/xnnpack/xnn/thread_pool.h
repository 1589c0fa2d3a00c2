// XNNPACK is linked without the pthreadpool library. Its pool is a step's view of the host's threads.
#pragma once

#include "steps/workers.h"

struct pthreadpool : tenon::xnnpack::Workers {
  using Workers::Workers;
};
