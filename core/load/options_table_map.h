// Maps builtin operators to the schema's options tables.
#pragma once

#include <string_view>

namespace tenon {

// `table` is named as in the schema's unions, such as "Conv2DOptions" or "Add".
bool AcceptsOptionsTable(std::string_view op, std::string_view table);

}  // namespace tenon
