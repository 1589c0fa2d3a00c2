// The C API's options, events and custom operators.
#include "core/api/c/handles.h"
#include "tenon/option_table.h"

using namespace tenon;
using namespace tenon::c;

namespace {

using Inputs = std::span<const CustomOperator::Input>;

template <class Operand>
std::vector<tenon_tensor> ToTensors(std::span<const Operand> operands) {
  std::vector<tenon_tensor> tensors;
  for (const Operand& operand : operands) {
    tensors.push_back(ToTensor(operand.type, operand.shape, operand.data, operand.quantization));
  }
  return tensors;
}

Status ToStatus(const char* message) { return message != nullptr ? MakeInvalidInputError("{}", message) : Status(); }

Result<CustomOperator::Shapes> Infer(const tenon_custom_operator& custom, Inputs inputs, std::string_view options) {
  std::vector<tenon_tensor> outputs(custom.output_count, {.rank = -1});
  TENON_TRY(ToStatus(custom.infer(custom.user, ToTensors(inputs).data(), inputs.size(), outputs.data(), options.data(),
                                  options.size())));
  CustomOperator::Shapes shapes;
  for (const tenon_tensor& output : outputs) {
    TENON_ASSIGN(shapes.emplace_back(), ReadShape(output));
  }
  return shapes;
}

Status Run(const tenon_custom_operator& custom, Inputs inputs, std::span<const CustomOperator::Output> outputs,
           std::string_view options) {
  return ToStatus(custom.run(custom.user, ToTensors(inputs).data(), inputs.size(), ToTensors(outputs).data(),
                             options.data(), options.size()));
}

}  // namespace

tenon_error* tenon_options_create(tenon_options** options) {
  return CallChecked(__func__, {{"options", options}}, [&] {
    *options = new tenon_options();
    return Status();
  });
}

void tenon_options_free(tenon_options* options) { delete options; }

tenon_error* tenon_options_set(tenon_options* options, const char* name, const char* value) {
  return CallChecked(__func__, {{"options", options}, {"name", name}, {"value", value}},
                     [&] { return SetOption(options->options, name, value); });
}

tenon_error* tenon_options_on_event(tenon_options* options, tenon_event_callback callback, void* user) {
  static_assert(static_cast<int>(Event::Kind::kNote) == TENON_EVENT_NOTE);
  return CallChecked(__func__, {{"options", options}}, [&] {
    options->options.on_event = [callback, user](const Event& event) {
      if (callback != nullptr)
        callback(user, static_cast<int>(event.kind), event.accelerator.c_str(), event.message.c_str());
    };
    return Status();
  });
}

tenon_error* tenon_options_add_operator(tenon_options* options, const tenon_custom_operator* custom) {
  return CallChecked(__func__, {{"options", options}, {"custom", custom}}, [&]() -> Status {
    if (custom->name == nullptr || custom->infer == nullptr)
      return MakeInvalidInputError("a custom operator needs `name` and `infer`");
    CustomOperator added = {.name = custom->name, .infer = std::bind_front(Infer, *custom)};
    if (custom->run != nullptr) added.run = std::bind_front(Run, *custom);
    options->options.custom_operators.push_back(std::move(added));
    return {};
  });
}
