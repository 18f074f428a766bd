#include "binary/x86/x86_kernel_alias.h"

#include <string.h>

#include "base/memory.h"
#include "base/text.h"

char *x86_kernel_better_alias(const char *name)
{
	static const struct {
		const char *prefix, *better;
	} aliases[] = {
		{ "__do_compat_sys_", "__ia32_compat_sys_" },
		{ "__do_sys_", "__x64_sys_" },
		{ "__ia32_sys_", "__x64_sys_" },
		{ "__pi_", "" },
		{ "__x86_indirect_thunk_array", "__x86_indirect_thunk_rax" },
		{ "__x86_indirect_always_thunk_array", "__x86_indirect_always_thunk_rax" },
		{ "__x86_indirect_call_thunk_array", "__x86_indirect_call_thunk_rax" },
		{ "__x86_indirect_its_thunk_array", "__x86_indirect_its_thunk_rax" },
		{ "__x86_indirect_jump_thunk_array", "__x86_indirect_jump_thunk_rax" },
		{ "arch_ftrace_ops_", "ftrace_ops_" },
		{ "common_interrupt_return", "swapgs_restore_regs_and_return_to_usermode" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(aliases); i++)
		if (text_starts_with(name, aliases[i].prefix))
			return xasprintf("%s%s", aliases[i].better,
					 name + strlen(aliases[i].prefix));
	return NULL;
}
