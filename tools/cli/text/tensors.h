// Formats tensors and their shapes.
#pragma once

#include <span>

#include "tenon/description.h"

namespace tenon::cli {

// "1x68x120x18", as --shape takes it, or "[1, (h+7)//8, w, 18]" while some of it is unknown.
std::string FormatShape(const TensorInfo& tensor);
std::string FormatShape(std::span<const int64_t> shape);

// Its name, type, shape and bytes, as the cells of a table, and then `more`.
std::vector<std::string> MakeTensorRow(const TensorInfo& tensor, std::string more);

// The symbols that its shape is made of.
std::vector<std::string> FindSymbols(const TensorInfo& tensor, const std::map<std::string, std::string>& symbols);

// Quoted, with commas between them.
std::string JoinNames(std::span<const TensorInfo> tensors);

}  // namespace tenon::cli
