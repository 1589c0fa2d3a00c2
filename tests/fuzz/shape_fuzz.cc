// Parses a shape declaration and a concrete shape, one per line, and applies them to a model.
#include "core/shape/declaration.h"
#include "tenon/tenon.h"
#include "tests/fuzz/fuzz.h"

namespace tenon::fuzz {

const std::vector<std::string>& GetExamples() {
  static const std::vector<std::string> kExamples = {
      "[_,_,_,3]\n1x64x48x3", "f32[batch<=8, h, w<=2147483647, 3]\n[2,9,9,3]", "float32[None,n,n,-1]\n(0, 7, 7, 3,)",
      "[?,1,65536,c]\n65536X1X65536X3", "[]\n[]"};
  return kExamples;
}

void TestInput(std::string_view input) {
  static const Model kModel = *Model::Open(TENON_EXAMPLE_MODEL);
  static const std::string kInput = kModel.Inspect()->inputs[0].name;
  const size_t line_end = std::min(input.find('\n'), input.size());
  const ShapeOptions options = {.declarations = {{kInput, std::string(input.substr(0, line_end))}}};
  const Result<Extents> shape = ParseExtents(input.substr(line_end));
  if (!Succeeded(shape)) return static_cast<void>(Succeeded(kModel.Inspect(options)));

  Require(*ParseExtents(ToString(*shape)) == *shape, "a shape that is printed can be read");
  const Result<Interface> sized = kModel.Inspect(options, {{kInput, {shape->begin(), shape->end()}}});
  if (!Succeeded(sized)) return;
  for (const TensorInfo& output : sized->outputs)
    Require(output.bytes.has_value(), "a concrete input shape determines every output size");
}

}  // namespace tenon::fuzz
