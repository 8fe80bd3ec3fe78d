// Turns a variant into GLSL: its constants, arguments and buffers, then the shader's own file.
#pragma once

#include <string>

#include "gpu/device/capabilities.h"
#include "gpu/device/quirks.h"
#include "gpu/launch/variant.h"

namespace pumice::gpu {

// Defined by a launch whose shader may report bad data.
extern const Name kReports;

// Whether the arguments start with the address of a fault record.
bool has_fault_record(std::span<const Declaration> declarations, bool is_checked);

std::string write_source(const Variant& variant, const Capabilities& capabilities,
                         const Quirks& quirks, bool is_checked);

}  // namespace pumice::gpu
