/* A profile's saved code, as the x86 decoder takes it. */
#pragma once

#include "binary/x86/x86.h"
#include "profile/profile.h"

struct x86_code x86_code_of(const struct profile *profile, const struct code *code);
