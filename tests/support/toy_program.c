#include "tests/support/toy_program.h"

#include <elf.h>
#include <string.h>

#include "analysis/code/instruction.h"

enum {
	WINDOW = 32,
	STEPS = 400000,
};

static const uint8_t toy_bytes[] = {
	0x90, 0x90, 0x75, 0xfd, 0x90, 0xe8, 0x04, 0x00, 0x00, 0x00, 0x75,
	0xf8, 0xeb, 0xf2, 0x75, 0x02, 0x90, 0xc3, 0x90, 0xeb, 0xfb,
};

/* Locations, and stacks of one frame, are numbered by their offset from TOY_MAIN. */
static void add_symbol(struct profile *profile, const char *name, uint64_t start, uint64_t end)
{
	uint32_t function = profile_add_function(
		profile, &(struct function){ .name = profile_add_string(profile, name) });
	struct code code = { .addr = start,
			     .function = function,
			     .first_byte = start - TOY_MAIN,
			     .size = end - start,
			     .first_line = start - TOY_MAIN,
			     .line_count = end - start };

	for (uint64_t addr = start; addr < end; addr++) {
		uint32_t frame = profile_add_frame(
			profile, &(struct frame){ function, profile_add_string(profile, "toy.c"),
						  addr - TOY_MAIN + 1, NO_ID });

		if (addr == TOY_RARE) {
			struct function helper = { .name = profile_add_string(profile, "helper") };

			frame = profile_add_frame(
				profile, &(struct frame){ profile_add_function(profile, &helper),
							  profile_add_string(profile, "helper.h"),
							  7, frame });
		}

		uint32_t location = profile_add_location(
			profile, &(struct location){ addr, 0, frame, addr - start });
		arrput(profile->code_locations, location);
		profile_add_stack(profile, NO_ID, location);
	}
	arrput(profile->code, code);
}

static struct profile *empty_profile(void)
{
	struct profile *profile = profile_new();
	uint32_t name = profile_add_string(profile, "toy");

	arrput(profile->runs, ((struct run){ .machine = EM_X86_64 }));
	arrput(profile->events, ((struct profile_event){ .name = name }));
	profile_add_thread(profile, &(struct thread){ 1, 1, name });
	profile_add_object(profile, &(struct profile_object){
					    .name = name, .path = name, .code_base = TOY_MAIN });
	memcpy(arraddnptr(profile->code_bytes, sizeof(toy_bytes)), toy_bytes, sizeof(toy_bytes));
	add_symbol(profile, "main", TOY_MAIN, TOY_PICK);
	add_symbol(profile, "pick", TOY_PICK, TOY_END);
	arrput(profile->code_locations, TOY_PICK - TOY_MAIN);
	profile->code[0].first_target = arrlenu(profile->code_locations) - 1;
	profile->code[0].target_count = 1;
	return profile;
}

/* Every instruction that ran, with `target` set to where it led if it was a taken branch. */
static struct instruction *run(const struct profile *profile, const struct toy_options *options,
			       unsigned *seed)
{
	struct instruction *steps = NULL;
	unsigned first_left = 0, second_left = 0;

	for (uint64_t addr = TOY_MAIN; arrlenu(steps) < STEPS;) {
		struct instruction step =
			instruction_at(profile, profile_code_at(profile, 0, addr), addr);

		if (addr == TOY_MAIN) {
			first_left =
				options->first_trips + rand_r(seed) % (options->trip_spread + 1);
			second_left = options->second_trips;
		}
		if ((addr == TOY_FIRST_JUMP && !--first_left) ||
		    (addr == TOY_SECOND_JUMP && !--second_left) ||
		    (addr == TOY_PICK && (unsigned)rand_r(seed) % 100 >= options->rare_percent))
			step.target = 0;
		if (addr == TOY_RETURN)
			step.target = TOY_SECOND_JUMP;
		arrput(steps, step);
		addr = step.target ?: addr + step.length;
	}
	return steps;
}

/* Records the branches from a step on. Each instruction but the slow one takes a cycle. */
static void trace(struct profile *profile, const struct toy_options *options,
		  const struct instruction *step, struct sample *sample)
{
	uint64_t start = 0;
	uint16_t cycles = 0;

	sample->trace_end = options->is_hardware ? TRACE_NONE : TRACE_FULL;
	for (; sample->record_count < WINDOW; step++) {
		if (step->addr == options->unknown_addr) {
			sample->trace_end = TRACE_UNKNOWN_BRANCH;
			sample->trace_tail = start ? step->addr - start : 0;
			return;
		}
		if (options->is_hardware && !options->lacks_cycles)
			cycles += step->addr == options->slow_addr ? options->slowness : 1;
		if (!step->target)
			continue;

		struct branch branch = { .from = step->addr - TOY_MAIN,
					 .to = step->target - TOY_MAIN,
					 .type = options->is_hardware ? PERF_BR_UNKNOWN
								      : step->branch_type };
		uint8_t flags = step->addr == TOY_PICK ? BRANCH_MISPREDICTED : BRANCH_PREDICTED;
		arrput(profile->branch_records,
		       ((struct branch_record){ profile_add_branch(profile, &branch), cycles,
						options->is_hardware ? flags : 0 }));
		sample->record_count++;
		start = step->target;
		cycles = 0;
	}
}

static const struct instruction *window_before(const struct instruction *step)
{
	for (int taken = 0; taken < WINDOW;)
		taken += (--step)->target != 0;
	return step;
}

struct toy *toy_new(const struct toy_options *options)
{
	struct toy *toy = NEW(struct toy);
	struct profile *profile = toy->profile = empty_profile();
	unsigned seed = 1, margin = WINDOW * ARRAY_SIZE(toy_bytes);
	AUTO_ARRAY struct instruction *steps = run(profile, options, &seed);
	struct error err;

	if (options->event)
		profile->events[0].name = profile_add_string(profile, options->event);
	while (arrlenu(profile->samples) < options->samples) {
		const struct instruction *step =
			&steps[margin + rand_r(&seed) % (STEPS - 2 * margin)];
		struct sample sample = { .period = 1,
					 .count = 1,
					 .stack = step->addr - TOY_MAIN,
					 .access = NO_ID,
					 .first_record = arrlenu(profile->branch_records) };

		if (step->addr != options->slow_addr && rand_r(&seed) % MAX(options->slowness, 1))
			continue;
		trace(profile, options, options->is_hardware ? window_before(step) : step, &sample);
		arrput(profile->samples, sample);
	}
	if (options->lacks_code)
		arrfree(profile->code);
	if (selection_new(profile, &(struct filter){ 0 }, &toy->selection, &err) < 0)
		abort();
	return toy;
}

void toy_free(struct toy *toy)
{
	selection_free(toy->selection);
	profile_free(toy->profile);
	free(toy);
}
