// The host's extension "tenon.tflite_export/1".
#pragma once

#include "tenon/plugin_tflite.h"

namespace tenon {

const TenonTfliteExtension& GetTfliteExportApi();

}  // namespace tenon
