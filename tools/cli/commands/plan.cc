// tenon plan: where each node would run, and why.
#include <algorithm>

#include "core/base/errors.h"
#include "tenon/json.h"
#include "tools/cli/commands/model_arguments.h"
#include "tools/cli/text/plan_dot.h"
#include "tools/cli/text/plan_text.h"

namespace tenon::cli {
namespace {

struct PlanArguments {
  ModelArguments model;
  bool dot = false;
  bool all = false;
};

Status Plan(const PlanArguments& arguments) {
  TENON_ASSIGN(Session session, arguments.model.CreateSession());
  TENON_ASSIGN(const NamedShapes shapes, arguments.model.GetSingleShapes(session.Describe().inputs));
  if (!shapes.empty()) TENON_TRY(session.Resize(shapes));
  const PlanInfo plan = session.Plan();
  if (arguments.model.json) {
    fmt::print("{}\n", ToJson(plan));
  } else if (arguments.dot) {
    PrintDot(plan, session.Describe(), arguments.all);
  } else {
    PrintPlan(plan, arguments.all);
    if (std::ranges::any_of(session.Describe().inputs, [](const TensorInfo& input) { return !input.bytes; })) {
      fmt::print("To see buffer requirements and copies, give each input a --shape.\n");
    }
  }
  return {};
}

}  // namespace

Action DeclarePlanCommand(Arguments arguments) {
  const auto plan = std::make_shared<PlanArguments>();
  plan->model.Declare(arguments);
  plan->model.DeclareCompileOptions(arguments);
  arguments.AddSwitch("--dot", "Print a graph for Graphviz", plan->dot);
  arguments.AddSwitch("--all", "List every partition, node and dynamic tensor", plan->all);
  arguments.MakeExclusive("--dot", "--json");
  return [plan] { return Plan(*plan); };
}

}  // namespace tenon::cli
