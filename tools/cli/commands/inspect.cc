// tenon inspect: a model's inputs and outputs, as expressions or at concrete shapes.
#include <set>

#include "core/base/errors.h"
#include "core/base/text.h"
#include "tenon/json.h"
#include "tools/cli/commands/model_arguments.h"
#include "tools/cli/text/json.h"
#include "tools/cli/text/table.h"
#include "tools/cli/text/tensors.h"

namespace tenon::cli {
namespace {

std::string FormatQuantization(const TensorInfo& tensor) {
  if (!tensor.quantization) return "";
  const Quantization& quantization = *tensor.quantization;
  if (!quantization.per_tensor()) return FormatCount(quantization.scales.size(), "scale");
  return fmt::format("scale {}, zero point {}", quantization.scales[0], quantization.zero_points[0]);
}

void PrintInterface(const Model& model, const Interface& interface) {
  std::set<std::string> used;
  for (const auto& [heading, tensors] : {std::pair("Inputs", &interface.inputs), {"Outputs", &interface.outputs}}) {
    Table table;
    for (const TensorInfo& tensor : *tensors) {
      table.Add(MakeTensorRow(tensor, FormatQuantization(tensor)));
      for (const std::string& symbol : FindSymbols(tensor, interface.symbols)) used.insert(symbol);
    }
    table.Print(heading);
  }
  Table symbols;
  for (const std::string& symbol : used) symbols.Add({symbol, "from " + interface.symbols.at(symbol)});
  symbols.Print("Dynamic dimensions");

  Table signatures;
  for (const std::string& key : model.signatures()) signatures.Add({key});
  signatures.Print("Signatures");
  Table metadata;
  for (const auto& [name, bytes] : model.metadata()) metadata.Add({name, FormatCount(bytes.size(), "byte")});
  metadata.Print("Metadata");
}

void PrintJson(const Model& model, const Interface& interface) {
  Json json = Json::parse(ToJson(interface));
  json["signatures"] = model.signatures();
  json["metadata"] = Json::object();
  for (const auto& [name, bytes] : model.metadata()) json["metadata"][name] = {{"bytes", bytes.size()}};
  fmt::print("{}\n", SerializeJson(json));
}

Status Inspect(const ModelArguments& arguments) {
  TENON_ASSIGN(const Model model, Model::Open(arguments.path));
  TENON_ASSIGN(Interface interface, model.Inspect(arguments.options));
  TENON_ASSIGN(const NamedShapes shapes, arguments.GetSingleShapes(interface.inputs));
  if (!shapes.empty()) {
    TENON_ASSIGN(interface, model.Inspect(arguments.options, shapes));
  }
  (arguments.json ? PrintJson : PrintInterface)(model, interface);
  return {};
}

}  // namespace

Action DeclareInspectCommand(Arguments arguments) {
  const auto model = std::make_shared<ModelArguments>();
  model->Declare(std::move(arguments));
  return [model] { return Inspect(*model); };
}

}  // namespace tenon::cli
