#include "tests/support/node_by_node.h"

#include "core/base/errors.h"
#include "core/graph/model_file.h"
#include "tests/support/test_graph.h"

namespace tenon::testing {
namespace {

void MakeConstant(Tensor& tensor, const TensorData& value) {
  tensor.stored_shape.assign(value.shape.begin(), value.shape.end());
  tensor.shape = ToShape(value.shape);
  tensor.data = ValueOrThrow(SharedBytes::CopyFrom(value.bytes));
}

Result<Session> Run(const TestGraph& single_node_graph, const std::vector<TensorId>& outputs) {
  TENON_ASSIGN(const CompiledModel compiled, single_node_graph.Build(outputs).Compile(MakeTestOptions({"reference"})));
  TENON_ASSIGN(Session session, compiled.CreateSession());
  TENON_TRY(session.Run());
  return session;
}

}  // namespace

Result<Session> RunNodeByNode(const Model& model, Session& session) {
  const Graph& full_graph = *model.file().subgraphs[0];
  TestGraph single_node_graph = {{.tensors = full_graph.tensors}};
  for (int i = 0; i < std::ssize(full_graph.inputs); ++i)
    MakeConstant(single_node_graph.graph.tensors[full_graph.inputs[i]], ValueOrThrow(session.Input(i)));
  for (const Node& node : full_graph.nodes) {
    single_node_graph.graph.nodes = {node};
    TENON_ASSIGN(Session node_session, Run(single_node_graph, node.outputs));
    for (int i = 0; i < std::ssize(node.outputs); ++i)
      MakeConstant(single_node_graph.graph.tensors[node.outputs[i]], ValueOrThrow(node_session.Output(i)));
  }
  single_node_graph.graph.nodes.clear();
  return Run(single_node_graph, full_graph.outputs);
}

}  // namespace tenon::testing
