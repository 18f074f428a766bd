#include "analysis/functions.h"

#include <string.h>

const char *function_name(const struct profile *profile, uint32_t function)
{
	if (function == FUNCTION_INCOMPLETE)
		return "[incomplete]";
	const char *name = profile_string(profile, profile->functions[function].name);
	return *name ? name : UNKNOWN_NAME;
}

const char *function_object_name(const struct profile *profile, uint32_t function)
{
	if (function == FUNCTION_INCOMPLETE)
		return "";
	return profile_string(profile, profile->objects[profile->functions[function].object].name);
}

bool function_is_kernel(const struct profile *profile, uint32_t function)
{
	return function != FUNCTION_INCOMPLETE &&
	       profile->objects[profile->functions[function].object].kind == OBJECT_KERNEL;
}

int function_compare(const struct profile *profile, uint32_t a, uint32_t b)
{
	int order = strcmp(function_name(profile, a), function_name(profile, b));

	if (!order)
		order = strcmp(function_object_name(profile, a), function_object_name(profile, b));
	return order ?: COMPARE(a, b);
}
