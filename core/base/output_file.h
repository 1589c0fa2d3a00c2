// Writes a result to a path that the user chose, without destroying anything but an earlier result of its kind.
#pragma once

#include <functional>
#include <initializer_list>
#include <string>
#include <string_view>

#include "tenon/result.h"

namespace tenon {

// Returns whether an existing file's content is an earlier output of Tenon's.
using OutputRecognizer = std::function<bool(std::string_view content)>;

// Recognizes text that starts with `prefix` once its whitespace is removed.
OutputRecognizer RecognizePrefix(std::string prefix);

// Accepts a new path, an empty file, an earlier output, or a stream such as a pipe or a terminal. `kind` names the
// output in the error, as in "a trace".
Status CheckOutputPath(const std::string& path, std::string_view kind, const OutputRecognizer& is_earlier_output);

// Replaces a file atomically, so that a failed write leaves the earlier content. Call CheckOutputPath first.
Status WriteOutputFile(const std::string& path, std::initializer_list<std::string_view> chunks);

}  // namespace tenon
