#include "core/base/errors.h"

namespace tenon {

Error FormatError(ErrorCode code, fmt::string_view format, fmt::format_args arguments) {
  return {code, fmt::vformat(format, arguments)};
}

Error AddErrorContext(std::string_view context, const Error& error) {
  return MakeError(error.code, "{}: {}", context, error.message);
}

}  // namespace tenon
