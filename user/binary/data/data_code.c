#include "binary/data/data_code.h"

#include "base/array.h"

enum {
	MAX_CODE_BYTES = 1 << 20
};

static int compare_step(const void *addr, const void *step)
{
	return COMPARE(*(const uint64_t *)addr, ((const struct data_step *)step)->addr);
}

uint32_t data_code_find(const struct data_code *code, uint64_t addr)
{
	const struct data_step *step = code->steps
					       ? bsearch(&addr, code->steps, arrlenu(code->steps),
							 sizeof(*step), compare_step)
					       : NULL;

	return step ? step - code->steps : NO_ID;
}

static void link_steps(struct data_code *code)
{
	size_t count = arrlenu(code->steps);
	struct step_links *links = code->links = xcalloc(count, sizeof(*links));

	for (size_t i = 0; i < count; i++)
		links[i] = (struct step_links){ NO_ID, NO_ID, NO_ID, false };
	for (size_t i = 0; i < count; i++) {
		const struct data_step *step = &code->steps[i];

		if (step->flow == FLOW_JUMP || step->flow == FLOW_CONDITIONAL)
			links[i].target = data_code_find(code, step->target);
		if (links[i].target != NO_ID) {
			links[i].prior_jumper = links[links[i].target].last_jumper;
			links[links[i].target].last_jumper = i;
		}
	}
	for (size_t i = 1; i < count; i++) {
		bool is_padding = i > 1 && code->steps[i - 1].action == DO_NOTHING &&
				  !links[i - 1].follows_on && links[i - 1].last_jumper == NO_ID;

		links[i].follows_on = code_flow_goes_on(code->steps[i - 1].flow) && !is_padding;
	}
}

struct data_code *data_code_new(const struct arch_data *arch, const struct symbol *symbol,
				const uint8_t *bytes)
{
	struct code_span text = { bytes, symbol->size, symbol->start };
	struct data_code *code = NEW(struct data_code);

	code->arch = arch;
	code->symbol = *symbol;
	for (uint64_t offset = 0; offset < symbol->size;)
		offset += arch->decode_step(&text, symbol->start + offset,
					    arraddnptr(code->steps, 1));
	link_steps(code);
	return code;
}

struct data_code *data_code_read(struct object *object, const struct symbol *symbol)
{
	const struct arch *arch = arch_for(object_info(object)->machine);
	size_t size;

	if (!arch || !arch->data || object_info(object)->is_32_bit || symbol->size > MAX_CODE_BYTES)
		return NULL;

	const uint8_t *bytes = object_bytes(object, symbol->start, &size);
	return bytes && size >= symbol->size ? data_code_new(arch->data, symbol, bytes) : NULL;
}

void data_code_free(struct data_code *code)
{
	if (!code)
		return;
	arrfree(code->steps);
	free(code->links);
	free(code);
}

static void consider(const struct data_code *code, uint32_t last, struct suspects *out)
{
	const struct step_links *links = &code->links[last];

	if (code->steps[last].flow == FLOW_CONDITIONAL && links->follows_on &&
	    links->last_jumper == NO_ID && code->steps[last - 1].can_fuse)
		last--;

	/* After a call, the last instruction was its callee's return. */
	const struct data_step *step = &code->steps[last];
	if (step->touches_data && step->action != DO_CALL && out->count < MAX_SUSPECTS)
		out->steps[out->count++] = last;
	else
		out->has_others = true;
}

static bool may_have_gone(const struct data_code *code, uint32_t index, const uint16_t *flags,
			  bool is_taken)
{
	const struct data_step *step = &code->steps[index];

	return !flags || step->flow != FLOW_CONDITIONAL ||
	       code->arch->may_go(step, *flags, is_taken);
}

struct suspects data_code_suspects(const struct data_code *code, uint32_t sampled,
				   const uint16_t *flags)
{
	const struct step_links *links = &code->links[sampled];
	struct suspects found = { .has_others = sampled == 0 };

	if (code->steps[sampled].is_repeated && code->steps[sampled].touches_data)
		return (struct suspects){ { sampled }, 1, false };
	if (links->follows_on && may_have_gone(code, sampled - 1, flags, false))
		consider(code, sampled - 1, &found);
	for (uint32_t jump = links->last_jumper; jump != NO_ID;
	     jump = code->links[jump].prior_jumper)
		if (may_have_gone(code, jump, flags, true))
			consider(code, jump, &found);
	return found;
}
