#include "binary/x86/x86_kernel.h"

#include <string.h>

#include "base/text.h"
#include "binary/x86/x86.h"

#define KERNEL_HALF_START UINT64_C(0xff00000000000000)
#define IMAGE_AREA_START UINT64_C(0xffffffff80000000)
#define LINKED_TEXT_ADDR UINT64_C(0xffffffff81000000)
#define MAX_IMAGE_BYTES (256 << 20)
#define MODULE_AREA_END UINT64_C(0xffffffffff000000) /* above lie only small negative numbers */

static uint64_t hide_absolute(uint64_t value, uint64_t text_addr)
{
	if (value - text_addr < MAX_IMAGE_BYTES)
		return value - text_addr + LINKED_TEXT_ADDR;
	if (value <= KERNEL_HALF_START || value >= MODULE_AREA_END || value == IMAGE_AREA_START)
		return value;
	return 0;
}

/* Before Linux 6.15, per-CPU variables lie near 0, so the distance to one gives away %rip. */
static uint64_t hide_relative(const struct x86_instruction *step, uint64_t text_addr)
{
	uint64_t distance = step->decoded.raw.disp.value;

	if (step->addr + step->length + distance >= IMAGE_AREA_START)
		return distance;
	return step->addr - text_addr < MAX_IMAGE_BYTES ? distance + text_addr - LINKED_TEXT_ADDR
							: 0;
}

static void hide_in_instruction(uint8_t *bytes, const struct x86_instruction *step,
				uint64_t text_addr)
{
	const ZydisDecodedInstructionRaw *raw = &step->decoded.raw;

	if (raw->disp.size >= 32) {
		uint64_t value = step->decoded.attributes & ZYDIS_ATTRIB_IS_RELATIVE
					 ? hide_relative(step, text_addr)
					 : hide_absolute(raw->disp.value, text_addr);

		memcpy(bytes + raw->disp.offset, &value, raw->disp.size / 8);
	}
	/* The distance to a module gives away much of both addresses. */
	if (step->target && step->addr - text_addr < MAX_IMAGE_BYTES &&
	    step->target - text_addr >= MAX_IMAGE_BYTES)
		memset(bytes + raw->imm[0].offset, 0, raw->imm[0].size / 8);
	if (raw->imm[0].size >= 32 && !raw->imm[0].is_relative &&
	    step->decoded.operand_width == 64) {
		uint64_t value = hide_absolute(raw->imm[0].value.u, text_addr);

		memcpy(bytes + raw->imm[0].offset, &value, raw->imm[0].size / 8);
	}
}

static void hide_addresses(uint8_t *code, size_t size, uint64_t runtime_addr, uint64_t text_addr)
{
	struct x86_code function = { code, size, runtime_addr, false };
	struct x86_instruction step;
	size_t at = 0;

	for (; x86_decode_flow(&function, runtime_addr + at, &step); at += step.length)
		hide_in_instruction(code + at, &step, text_addr);

	/* What cannot be decoded cannot be vouched for. */
	memset(code + at, 0xcc, size - at);
}

/* Newer kernels inline the clearing of a page into its callers, which are the last five. */
static bool fills_pages(const char *function)
{
	static const char *const fillers[] = {
		"clear_page_erms",   "clear_page_rep",	"copy_page",	 "folio_zero_user",
		"kernel_init_pages", "post_alloc_hook", "prep_new_page", "init_pages_in_batches",
	};

	for (size_t i = 0; function && i < ARRAY_SIZE(fillers); i++)
		if (strcmp(function, fillers[i]) == 0)
			return true;
	return false;
}

/* Some functions have several names, the first of them not the usual one. */
static char *better_alias(const char *name)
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

const struct arch_kernel x86_64_kernel = {
	.linked_text_addr = LINKED_TEXT_ADDR,
	.max_image_bytes = MAX_IMAGE_BYTES,
	.hide_addresses = hide_addresses,
	.fills_pages = fills_pages,
	.better_alias = better_alias,
};
