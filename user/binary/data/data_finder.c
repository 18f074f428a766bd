#include "binary/data/data_finder.h"

#include "base/array.h"
#include "binary/data/data_flow.h"
#include "binary/kernel/kernel_arch.h"

enum {
	WHOLE_STEP_BYTES = 16 /* an offset is a multiple of a size up to this all too easily */
};

struct known_function {
	struct data_code *code; /* NULL if it cannot be read */
	struct touched *touched;
	bool is_analysed;
};

struct data_finder {
	struct data_context context;
	bool is_source_sought;
	struct known_function *functions;
	struct idmap function_by_start;
};

struct data_finder *data_finder_new(struct object *object)
{
	struct data_finder *finder = NEW(struct data_finder);

	finder->context.object = object;
	return finder;
}

void data_finder_free(struct data_finder *finder)
{
	if (!finder)
		return;
	array_for_each(function, finder->functions) {
		data_code_free(function->code);
		free(function->touched);
	}
	arrfree(finder->functions);
	idmap_clear(&finder->function_by_start);
	got_clear(&finder->context.got);
	if (finder->context.source.operations)
		finder->context.source.operations->free(finder->context.source.self);
	free(finder);
}

const struct data_context *data_finder_context(struct data_finder *finder)
{
	struct data_context *context = &finder->context;
	bool is_kernel = object_info(context->object)->kind == OBJECT_KERNEL;

	if (!finder->is_source_sought &&
	    (is_kernel ? btf_source_open : dwarf_source_open)(context->object, &context->source))
		got_read(&context->got, context->object);
	finder->is_source_sought = true;
	return context->source.operations ? context : NULL;
}

/* NULL unless an instruction of a known function starts at `addr`. */
static struct known_function *function_at(struct data_finder *finder, uint64_t addr, uint32_t *step)
{
	struct symbol symbol;

	if (!object_symbol(finder->context.object, addr, &symbol))
		return NULL;

	uint32_t *id = idmap_slot(&finder->function_by_start, symbol.start);
	if (*id == NO_ID) {
		struct known_function function = { .code = data_code_read(finder->context.object,
									  &symbol) };

		*id = arrlenu(finder->functions);
		arrput(finder->functions, function);
	}

	struct known_function *function = &finder->functions[*id];
	*step = function->code ? data_code_find(function->code, addr) : NO_ID;
	return *step == NO_ID ? NULL : function;
}

static struct suspects suspects_of(const struct data_code *code, uint32_t step, bool is_precise,
				   const struct register_clue *clue)
{
	if (is_precise)
		return (struct suspects){ { step }, code->steps[step].touches_data, false };
	return data_code_suspects(code, step, clue->has_flags ? &clue->flags : NULL);
}

static bool still_holds(const struct data_step *step, uint8_t reg, bool has_run)
{
	return reg == REG_NONE || (reg < REG_SLOTS && !(has_run && (step->written >> reg & 1)));
}

static uint64_t magnitude(uint64_t value)
{
	return MIN(value, -value);
}

uint64_t data_finder_read_registers(struct data_finder *finder, uint64_t addr, bool is_precise,
				    const struct cpu_state *state, struct register_clue *out)
{
	uint32_t sampled;
	const struct known_function *function = function_at(finder, addr, &sampled);

	*out = (struct register_clue){ 0 };
	if (!function)
		return 0;
	if (function->code->links[sampled].last_jumper != NO_ID)
		*out = (struct register_clue){ .flags = function->code->arch->jump_flags(state),
					       .has_flags = true };

	struct suspects suspects = suspects_of(function->code, sampled, is_precise, out);
	if (suspects.count != 1 || suspects.has_others)
		return 0;

	const struct data_step *step = &function->code->steps[suspects.steps[0]];
	const struct memory_operand *memory = &step->memory;
	bool has_run = suspects.steps[0] != sampled;
	if (!still_holds(step, memory->base, has_run) ||
	    !still_holds(step, memory->index, has_run) || memory->is_per_thread)
		return 0;

	uint64_t base = memory->base == REG_NONE ? 0 : state->regs[memory->base];
	uint64_t index = memory->index == REG_NONE ? 0 : state->regs[memory->index] * memory->scale;
	if (memory->base != REG_NONE && memory->index != REG_NONE) {
		out->has_index = true;
		out->index_bytes =
			memory->scale == 1 && magnitude(base) < magnitude(index) ? base : index;
	}
	return base + index + memory->displacement;
}

static struct datum settle_index(const struct data_context *context, const struct touched *touched,
				 unsigned size, int64_t index_bytes)
{
	struct strided at = { (uint64_t)touched->within.offset + index_bytes,
			      touched->within.stride };
	struct datum exact = datum_of_pointee(context, touched->pointee, at, size);

	/* The index may step over whole objects in a way that the code does not show. */
	int64_t step = type_get(context->source.types, touched->pointee)->size;
	if (exact.outcome != DATA_RESOLVED && touched->datum.outcome != DATA_RESOLVED &&
	    step > WHOLE_STEP_BYTES && index_bytes % step == 0)
		exact = datum_of_pointee(context, touched->pointee, touched->within, size);
	if (exact.outcome != DATA_RESOLVED)
		return touched->datum;
	exact.region = touched->datum.region;
	return exact;
}

/* What was read from a file counts only if the file is afterwards still as it was. */
static struct touched *analyse(const struct data_context *context, const struct data_code *code)
{
	AUTO_FREE struct touched *touched = data_flow_run(context, code);
	bool is_file = object_info(context->object)->kind == OBJECT_FILE;

	return is_file && !object_dwarf(context->object) ? NULL : TAKE(touched);
}

/* A fresh or copied page has no type yet, but filling it can be most of a short run. */
static bool fills_page(const struct data_context *context, const struct data_code *code,
		       const struct data_step *step)
{
	return object_info(context->object)->kind == OBJECT_KERNEL && step->is_repeated &&
	       step->is_store && arch_host()->kernel->fills_pages(code->symbol.name);
}

static struct data_answer explain_step(struct data_finder *finder, struct known_function *function,
				       uint32_t index, const struct register_clue *clue)
{
	const struct data_context *context = data_finder_context(finder);
	const struct data_step *step = &function->code->steps[index];
	struct data_answer answer = { .datum.outcome = DATA_NO_DEBUG_INFO,
				      .addr = step->addr,
				      .size = step->memory.size,
				      .is_store = step->is_store };

	if (context && !function->is_analysed)
		function->touched = analyse(context, function->code);
	function->is_analysed = true;
	if (!function->touched)
		return answer;

	const struct touched *touched = &function->touched[index];
	answer.datum = touched->datum;
	if (clue->has_index && touched->pointee && touched->datum.region == REGION_UNKNOWN)
		answer.datum = settle_index(context, touched, answer.size, clue->index_bytes);
	if (answer.datum.outcome == DATA_UNTYPED_POINTER &&
	    fills_page(context, function->code, step)) {
		answer.datum.spot.type =
			type_made_up(context->source.types, "[whole page]", getpagesize());
		answer.datum.outcome = DATA_RESOLVED;
	}
	return answer;
}

static bool answers_agree(const struct datum *a, const struct datum *b)
{
	return a->outcome == b->outcome && a->spot.type == b->spot.type &&
	       a->spot.offset == b->spot.offset && a->variable == b->variable;
}

struct data_answer data_finder_explain(struct data_finder *finder, uint64_t addr, bool is_precise,
				       const struct register_clue *clue)
{
	uint32_t sampled;
	struct known_function *function = function_at(finder, addr, &sampled);

	if (!function)
		return (struct data_answer){ .datum.outcome = DATA_NO_CODE };

	struct suspects suspects = suspects_of(function->code, sampled, is_precise, clue);
	if (!suspects.count || suspects.has_others)
		return (struct data_answer){ .datum.outcome =
						     suspects.count ? DATA_PERHAPS : DATA_NONE };

	struct data_answer answer = explain_step(finder, function, suspects.steps[0], clue);
	for (uint32_t i = 1; i < suspects.count; i++) {
		struct data_answer other = explain_step(finder, function, suspects.steps[i], clue);

		if (!answers_agree(&answer.datum, &other.datum))
			return (struct data_answer){ .datum.outcome = DATA_SEVERAL };
	}
	return answer;
}
