// Tenon's C++ interface.
#pragma once

#include "tenon/description.h"  // IWYU pragma: export
#include "tenon/model.h"        // IWYU pragma: export
#include "tenon/session.h"      // IWYU pragma: export
#include "tenon/tune.h"         // IWYU pragma: export
