#include "core/api/python/options.h"

#include <nanobind/stl/map.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/vector.h>

#include "core/api/python/callbacks.h"
#include "core/base/errors.h"
#include "core/base/text.h"
#include "tenon/option_table.h"

namespace tenon::python {
namespace {

template <auto Field>
void Read(PythonOptions& options, nb::handle value) {
  options.*Field = nb::cast<std::remove_reference_t<decltype(options.*Field)>>(value);
}

template <auto Field>
void ReadLimit(PythonOptions& options, nb::handle value) {
  options.limits.*Field = nb::cast<std::remove_reference_t<decltype(options.limits.*Field)>>(value);
}

template <auto Field>
void ReadPath(PythonOptions& options, nb::handle value) {
  options.*Field = EncodePath(value);
}

void ReadAccelerators(PythonOptions& options, nb::handle value) {
  const nb::object list = nb::isinstance<nb::str>(value) ? value.attr("split")(",") : nb::borrow(value);
  for (const nb::handle accelerator : list) options.accelerators.push_back(EncodePath(accelerator));
}

void ReadPrecision(PythonOptions& options, nb::handle value) {
  const Result<Precision> precision = ParsePrecision(nb::cast<std::string>(value));
  if (!precision.ok()) throw nb::value_error(precision.error().message.c_str());
  options.precision = *precision;
}

void ReadIsolationTimeout(PythonOptions& options, nb::handle value) {
  options.isolation_deadline = ToMilliseconds(nb::cast<double>(value));
}

void ReadCustomOperators(PythonOptions& options, nb::handle value) {
  for (const nb::object& item : nb::cast<std::vector<nb::object>>(value)) {
    if (!nb::isinstance<PythonCustomOperator>(item)) throw nb::cast_error();
    options.custom_operators.push_back(nb::cast<const PythonCustomOperator&>(item).definition);
    options.callbacks.append(item);
  }
}

void ReadEventHandler(PythonOptions& options, nb::handle handler) {
  options.callbacks.append(nb::cast<nb::callable>(handler));
  options.on_event = [handler](const Event& event) {
    CallWithGil([&] {
      try {
        CallPython(handler, nb::cast(Event(event)));
      } catch (nb::python_error& error) {
        if (error.matches(PyExc_KeyboardInterrupt)) return PyErr_SetInterrupt();  // Raised again after the callback.
        error.discard_as_unraisable(handler);
      }
    });
  };
}

struct Keyword {
  std::string_view name;
  void (*read)(PythonOptions&, nb::handle);
};

constexpr Keyword kKeywords[] = {
    {"signature", Read<&Options::signature>},
    {"declarations", Read<&Options::declarations>},
    {"batched", Read<&Options::batched>},
    {"custom_operators", ReadCustomOperators},
    {"extra_outputs", Read<&Options::extra_outputs>},
    {"variable_shapes", Read<&Options::variable_shapes>},
    {"max_memory_bytes", ReadLimit<&Limits::memory_bytes>},
    {"max_nodes", ReadLimit<&Limits::nodes>},
    {"max_subgraph_depth", ReadLimit<&Limits::subgraph_depth>},
    {"max_expression_size", ReadLimit<&Limits::expression_size>},
    {"max_loop_turns", ReadLimit<&Limits::loop_turns>},
    {"accelerators", ReadAccelerators},
    {"plugin_options", Read<&Options::plugin_options>},
    {"strict", Read<&Options::strict>},
    {"excluded_operators", Read<&Options::excluded_operators>},
    {"excluded_nodes", Read<&Options::excluded_nodes>},
    {"profile", ReadPath<&Options::profile>},
    {"precision", ReadPrecision},
    {"threads", Read<&Options::threads>},
    {"kept_shapes", Read<&Options::kept_shapes>},
    {"compile_in_run", Read<&Options::compile_in_run>},
    {"cache_dir", ReadPath<&Options::cache_dir>},
    {"cache_bytes", Read<&Options::cache_bytes>},
    {"isolate", Read<&Options::isolate>},
    {"isolation_deadline", ReadIsolationTimeout},
    {"split_partitions", Read<&Options::split_partitions>},
    {"on_event", ReadEventHandler},
};

const Keyword& FindKeyword(std::string_view name) {
  std::vector<std::string> known;
  for (const Keyword& keyword : kKeywords) {
    if (keyword.name == name) return keyword;
    known.emplace_back(keyword.name);
  }
  throw nb::type_error(fmt::format("there is no option {}; the options are {}", QuoteText(name), Join(known)).c_str());
}

}  // namespace

PythonOptions ReadOptions(const nb::kwargs& keywords) {
  PythonOptions options;
  ReadEventHandler(options, nb::object(nb::module_::import_("tenon._error").attr("warn_about_event")));
  for (const auto [name, value] : keywords) {
    const Keyword& keyword = FindKeyword(nb::cast<std::string>(name));
    try {
      if (!value.is_none()) keyword.read(options, value);
    } catch (const nb::cast_error&) {
      throw nb::type_error(fmt::format("the option '{}' cannot be {}", keyword.name, nb::repr(value).c_str()).c_str());
    }
  }
  return options;
}

std::string EncodePath(nb::handle path) {
  const nb::bytes encoded(nb::module_::import_("os").attr("fsencode")(path));
  std::string text(encoded.c_str(), encoded.size());
  if (!text.contains('\0')) return text;
  throw nb::value_error("a path cannot contain a null byte. For a model's content, use Model.from_bytes.");
}

std::chrono::milliseconds ToMilliseconds(double seconds) {
  constexpr double kMaxSeconds = 1e6;
  if (seconds >= 0 && seconds <= kMaxSeconds) return std::chrono::milliseconds(static_cast<int64_t>(seconds * 1000));
  throw nb::value_error(fmt::format("a duration must be from 0 to {} seconds, not {}", kMaxSeconds, seconds).c_str());
}

}  // namespace tenon::python
