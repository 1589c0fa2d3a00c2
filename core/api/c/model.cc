// The C API's models, plugins and tuning.
#include "core/api/c/handles.h"
#include "core/base/text.h"
#include "core/graph/model_file.h"
#include "tenon/json.h"

using namespace tenon;
using namespace tenon::c;

namespace {

template <class Value, class Handle>
Status ReturnHandle(Result<Value> result, Handle** handle) {
  TENON_TRY(result);
  *handle = new Handle{*std::move(result)};
  return {};
}

Result<Sample> ReadSample(const tenon_tensor* tensors, size_t count) {
  TENON_ASSIGN(NamedShapes shapes, ReadNamedShapes(tensors, count));
  Sample sample;
  for (const tenon_tensor& tensor : std::span(tensors, count)) {
    const auto* data = static_cast<const std::byte*>(tensor.data);
    sample[tensor.name] = {shapes[tensor.name], {data, data + (data != nullptr ? tensor.bytes : 0)}};
  }
  return sample;
}

}  // namespace

const char* tenon_version() { return TENON_VERSION; }

tenon_error* tenon_plugins_json(char** json) {
  return CallChecked(__func__, {{"json", json}}, [&] { return ReturnText(ToJson(ListPlugins()), json); });
}

tenon_error* tenon_model_open(const char* path, tenon_model** model) {
  return CallChecked(__func__, {{"path", path}, {"model", model}},
                     [&] { return ReturnHandle(Model::Open(path), model); });
}

tenon_error* tenon_model_from_bytes(const void* bytes, size_t size, tenon_model** model) {
  return CallChecked(__func__, {{"bytes", bytes}, {"model", model}}, [&] {
    return ReturnHandle(Model::FromBytes({static_cast<const std::byte*>(bytes), size}), model);
  });
}

void tenon_model_free(tenon_model* model) { delete model; }

const char* tenon_model_signature(const tenon_model* model, size_t index) {
  if (model == nullptr || index >= model->model.file().signatures.size()) return nullptr;
  return model->model.file().signatures[index].key.c_str();
}

tenon_error* tenon_model_metadata(const tenon_model* model, const char* name, const void** bytes, size_t* size) {
  return CallChecked(__func__, {{"model", model}, {"name", name}, {"bytes", bytes}, {"size", size}}, [&]() -> Status {
    const auto entries = model->model.metadata();
    const auto entry = entries.find(name);
    if (entry == entries.end()) return MakeError(ErrorCode::kNotFound, "the model has no metadata {}", QuoteText(name));
    *bytes = entry->second.data();
    *size = entry->second.size();
    return {};
  });
}

tenon_error* tenon_model_inspect_json(const tenon_model* model, const tenon_options* options,
                                      const tenon_tensor* shapes, size_t count, char** json) {
  return CallChecked(__func__, {{"model", model}, {"json", json}}, [&]() -> Status {
    TENON_ASSIGN(const NamedShapes named, ReadNamedShapes(shapes, count));
    TENON_ASSIGN(const Interface interface, model->model.Inspect(GetOptions(options), named));
    return ReturnText(ToJson(interface), json);
  });
}

tenon_error* tenon_model_compile(const tenon_model* model, const tenon_options* options,
                                 tenon_compiled_model** compiled) {
  return CallChecked(__func__, {{"model", model}, {"compiled", compiled}},
                     [&] { return ReturnHandle(model->model.Compile(GetOptions(options)), compiled); });
}

void tenon_compiled_model_free(tenon_compiled_model* compiled) { delete compiled; }

tenon_error* tenon_compiled_model_prepare(const tenon_compiled_model* compiled, const tenon_tensor* shapes,
                                          size_t count) {
  return CallChecked(__func__, {{"compiled", compiled}}, [&]() -> Status {
    TENON_ASSIGN(const NamedShapes named, ReadNamedShapes(shapes, count));
    return compiled->compiled.Prepare(named);
  });
}

tenon_error* tenon_tune(const tenon_model* model, const tenon_options* options, const tenon_tensor* inputs,
                        size_t inputs_per_sample, size_t sample_count, uint32_t milliseconds_per_candidate,
                        const char* profile, char** json) {
  return CallChecked(__func__, {{"model", model}, {"profile", profile}}, [&]() -> Status {
    TuneOptions tune = {.output = profile, .time_per_candidate = std::chrono::milliseconds(milliseconds_per_candidate)};
    for (size_t i = 0; i < sample_count; ++i) {
      TENON_ASSIGN(tune.samples.emplace_back(), ReadSample(inputs + i * inputs_per_sample, inputs_per_sample));
    }
    TENON_ASSIGN(const Tuning tuning, Tune(model->model, GetOptions(options), tune));
    return json != nullptr ? ReturnText(ToJson(tuning), json) : Status();
  });
}
