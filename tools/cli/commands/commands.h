// The subcommands of `tenon`. See Subcommand::declare.
#pragma once

#include "tools/cli/command_line/command_line.h"

namespace tenon::cli {

Action DeclareInspectCommand(Arguments arguments);
Action DeclarePlanCommand(Arguments arguments);
Action DeclareRunCommand(Arguments arguments);
Action DeclareBenchCommand(Arguments arguments);
Action DeclareTuneCommand(Arguments arguments);
Action DeclarePluginsCommand(Arguments arguments);

}  // namespace tenon::cli
