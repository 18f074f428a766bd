#include "binary/arch.h"

#include <fnmatch.h>

#include "binary/x86/x86_arch.h"

static const struct arch *const architectures[] = { &x86_64_arch, &x86_32_arch };

const struct arch *arch_for(uint16_t machine)
{
	for (size_t i = 0; i < ARRAY_SIZE(architectures); i++)
		if (architectures[i]->machine == machine)
			return architectures[i];
	return NULL;
}

const struct arch *arch_named(const char *uname_machine)
{
	for (size_t i = 0; i < ARRAY_SIZE(architectures); i++)
		if (fnmatch(architectures[i]->uname_pattern, uname_machine, 0) == 0)
			return architectures[i];
	return NULL;
}

const struct arch *arch_host(void)
{
#ifdef __x86_64__
	return &x86_64_arch;
#else
#error "this architecture has no table yet"
#endif
}
