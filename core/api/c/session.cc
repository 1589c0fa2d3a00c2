// The C API's sessions.
#include "core/api/c/handles.h"
#include "tenon/json.h"

using namespace tenon;
using namespace tenon::c;

namespace {

// The differences between inputs and outputs, so that each pair of calls is written once.
struct Side {
  const char* name;
  std::vector<TensorInfo> Interface::* tensors;
  Result<int> (Session::*find)(std::string_view) const;
  Result<BufferRequirements> (Session::*requirements)(int) const;
  Status (Session::*bind)(int, Buffer);
  Result<TensorData> (Session::*data)(int);
};

constexpr Side kInputs = {
    "input",        &Interface::inputs, &Session::FindInput, &Session::InputRequirements, &Session::BindInput,
    &Session::Input};
constexpr Side kOutputs = {
    "output",        &Interface::outputs, &Session::FindOutput, &Session::OutputRequirements, &Session::BindOutput,
    &Session::Output};

tenon_tensor ToNamedTensor(const TensorInfo& info, std::span<const int64_t> shape, std::span<const std::byte> bytes) {
  tenon_tensor tensor = ToTensor(info.type, shape, bytes, info.quantization ? &*info.quantization : nullptr);
  tensor.name = info.name.c_str();
  return tensor;
}

int CountTensors(const Side& side, const tenon_session* session) {
  return session != nullptr ? static_cast<int>((session->interface.*side.tensors).size()) : 0;
}

tenon_error* FindTensor(const char* function_name, const Side& side, const tenon_session* session, const char* name,
                        int* position) {
  return CallChecked(function_name, {{"session", session}, {"name", name}, {side.name, position}}, [&]() -> Status {
    TENON_ASSIGN(*position, (session->session.*side.find)(name));
    return {};
  });
}

tenon_error* DescribeTensor(const char* function_name, const Side& side, const tenon_session* session, int position,
                            tenon_tensor* tensor) {
  return CallChecked(function_name, {{"session", session}, {"tensor", tensor}}, [&]() -> Status {
    const int count = CountTensors(side, session);
    if (position < 0 || position >= count)
      return MakeInvalidInputError("there is no {} {}: the model has {}", side.name, position, count);
    const TensorInfo current = (session->session.Describe().*side.tensors)[position];
    std::vector<int64_t> shape;
    for (const Dimension& dimension : current.shape.value_or(std::vector<Dimension>())) shape.push_back(dimension.size);
    *tensor = ToNamedTensor((session->interface.*side.tensors)[position], shape, {});
    if (!current.shape) tensor->rank = -1;
    tensor->bytes = current.bytes.value_or(0);
    return {};
  });
}

tenon_error* GetRequirements(const char* function_name, const Side& side, const tenon_session* session, int position,
                             tenon_buffer* buffer) {
  return CallChecked(function_name, {{"session", session}, {"requirements", buffer}}, [&]() -> Status {
    TENON_ASSIGN(const BufferRequirements requirements, (session->session.*side.requirements)(position));
    *buffer = {.bytes = requirements.bytes, .padding = requirements.padding, .alignment = requirements.alignment};
    return {};
  });
}

tenon_error* BindBuffer(const char* function_name, const Side& side, tenon_session* session, int position,
                        const tenon_buffer* buffer) {
  return CallChecked(function_name, {{"session", session}}, [&] {
    const tenon_buffer bound = buffer != nullptr ? *buffer : tenon_buffer();
    const char* accelerator = bound.accelerator != nullptr ? bound.accelerator : "";
    return (session->session.*side.bind)(position,
                                         {bound.data, bound.bytes, bound.padding, accelerator, bound.memory_kind});
  });
}

tenon_error* GetTensorData(const char* function_name, const Side& side, tenon_session* session, int position,
                           tenon_tensor* tensor) {
  return CallChecked(function_name, {{"session", session}, {"tensor", tensor}}, [&]() -> Status {
    TENON_ASSIGN(const TensorData data, (session->session.*side.data)(position));
    *tensor = ToNamedTensor((session->interface.*side.tensors)[position], data.shape, data.bytes);
    return {};
  });
}

}  // namespace

tenon_error* tenon_session_create(const tenon_compiled_model* compiled, const tenon_session* sharing,
                                  tenon_session** session) {
  return CallChecked(__func__, {{"compiled", compiled}, {"session", session}}, [&]() -> Status {
    const CompiledModel& model = compiled->compiled;
    TENON_ASSIGN(Session created, sharing != nullptr ? model.CreateSession(sharing->session) : model.CreateSession());
    *session = new tenon_session{std::move(created), model.interface()};
    return {};
  });
}

void tenon_session_free(tenon_session* session) { delete session; }

int tenon_session_input_count(const tenon_session* session) { return CountTensors(kInputs, session); }
int tenon_session_output_count(const tenon_session* session) { return CountTensors(kOutputs, session); }

tenon_error* tenon_session_find_input(const tenon_session* session, const char* name, int* input) {
  return FindTensor(__func__, kInputs, session, name, input);
}
tenon_error* tenon_session_find_output(const tenon_session* session, const char* name, int* output) {
  return FindTensor(__func__, kOutputs, session, name, output);
}

tenon_error* tenon_session_describe_input(const tenon_session* session, int input, tenon_tensor* tensor) {
  return DescribeTensor(__func__, kInputs, session, input, tensor);
}
tenon_error* tenon_session_describe_output(const tenon_session* session, int output, tenon_tensor* tensor) {
  return DescribeTensor(__func__, kOutputs, session, output, tensor);
}

tenon_error* tenon_session_resize(tenon_session* session, const tenon_tensor* shapes, size_t count) {
  return CallChecked(__func__, {{"session", session}}, [&]() -> Status {
    TENON_ASSIGN(const NamedShapes named, ReadNamedShapes(shapes, count));
    return session->session.Resize(named);
  });
}

tenon_error* tenon_session_input_requirements(const tenon_session* session, int input, tenon_buffer* requirements) {
  return GetRequirements(__func__, kInputs, session, input, requirements);
}
tenon_error* tenon_session_output_requirements(const tenon_session* session, int output, tenon_buffer* requirements) {
  return GetRequirements(__func__, kOutputs, session, output, requirements);
}

tenon_error* tenon_session_bind_input(tenon_session* session, int input, const tenon_buffer* buffer) {
  return BindBuffer(__func__, kInputs, session, input, buffer);
}
tenon_error* tenon_session_bind_output(tenon_session* session, int output, const tenon_buffer* buffer) {
  return BindBuffer(__func__, kOutputs, session, output, buffer);
}

tenon_error* tenon_session_input(tenon_session* session, int input, tenon_tensor* tensor) {
  return GetTensorData(__func__, kInputs, session, input, tensor);
}
tenon_error* tenon_session_output(tenon_session* session, int output, tenon_tensor* tensor) {
  return GetTensorData(__func__, kOutputs, session, output, tensor);
}

tenon_error* tenon_session_run(tenon_session* session) {
  return CallChecked(__func__, {{"session", session}}, [&] { return session->session.Run(); });
}

tenon_error* tenon_session_start(tenon_session* session) {
  return CallChecked(__func__, {{"session", session}}, [&] {
    session->session.RunAsync();
    return Status();
  });
}

tenon_error* tenon_session_wait(tenon_session* session) {
  return CallChecked(__func__, {{"session", session}}, [&] { return session->session.Wait(); });
}

void tenon_session_cancel(tenon_session* session) {
  if (session != nullptr) session->session.Cancel();
}

tenon_error* tenon_session_reset_variables(tenon_session* session) {
  return CallChecked(__func__, {{"session", session}}, [&] {
    session->session.ResetVariables();
    return Status();
  });
}

tenon_error* tenon_session_plan_json(const tenon_session* session, char** json) {
  return CallChecked(__func__, {{"session", session}, {"json", json}},
                     [&] { return ReturnText(ToJson(session->session.Plan()), json); });
}
