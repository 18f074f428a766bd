#include "capture/event_spec.h"

#include <string.h>
#include <strings.h>

#include "base/text.h"
#include "capture/pmu_event.h"

enum {
	MAX_PRECISION = 3,
	MAX_SPELLINGS = 4,
};

/* The first spelling is the one that perf prints. */
typedef const char *const spellings[MAX_SPELLINGS];

static spellings HARDWARE[] = {
	[PERF_COUNT_HW_CPU_CYCLES] = { "cycles", "cpu-cycles" },
	[PERF_COUNT_HW_INSTRUCTIONS] = { "instructions" },
	[PERF_COUNT_HW_CACHE_REFERENCES] = { "cache-references" },
	[PERF_COUNT_HW_CACHE_MISSES] = { "cache-misses" },
	[PERF_COUNT_HW_BRANCH_INSTRUCTIONS] = { "branches", "branch-instructions" },
	[PERF_COUNT_HW_BRANCH_MISSES] = { "branch-misses" },
	[PERF_COUNT_HW_BUS_CYCLES] = { "bus-cycles" },
	[PERF_COUNT_HW_STALLED_CYCLES_FRONTEND] = { "stalled-cycles-frontend",
						    "idle-cycles-frontend" },
	[PERF_COUNT_HW_STALLED_CYCLES_BACKEND] = { "stalled-cycles-backend",
						   "idle-cycles-backend" },
	[PERF_COUNT_HW_REF_CPU_CYCLES] = { "ref-cycles" },
};

static spellings SOFTWARE[] = {
	[PERF_COUNT_SW_CPU_CLOCK] = { "cpu-clock" },
	[PERF_COUNT_SW_TASK_CLOCK] = { "task-clock" },
	[PERF_COUNT_SW_PAGE_FAULTS] = { "page-faults", "faults" },
	[PERF_COUNT_SW_CONTEXT_SWITCHES] = { "context-switches", "cs" },
	[PERF_COUNT_SW_CPU_MIGRATIONS] = { "cpu-migrations", "migrations" },
	[PERF_COUNT_SW_PAGE_FAULTS_MIN] = { "minor-faults" },
	[PERF_COUNT_SW_PAGE_FAULTS_MAJ] = { "major-faults" },
	[PERF_COUNT_SW_ALIGNMENT_FAULTS] = { "alignment-faults" },
	[PERF_COUNT_SW_EMULATION_FAULTS] = { "emulation-faults" },
	[PERF_COUNT_SW_DUMMY] = { "dummy" },
	[PERF_COUNT_SW_BPF_OUTPUT] = { "bpf-output" },
	[PERF_COUNT_SW_CGROUP_SWITCHES] = { "cgroup-switches" },
};

static spellings CACHES[] = {
	[PERF_COUNT_HW_CACHE_L1D] = { "L1-dcache", "l1-d", "l1d", "L1-data" },
	[PERF_COUNT_HW_CACHE_L1I] = { "L1-icache", "l1-i", "l1i", "L1-instruction" },
	[PERF_COUNT_HW_CACHE_LL] = { "LLC", "L2" },
	[PERF_COUNT_HW_CACHE_DTLB] = { "dTLB", "d-tlb", "Data-TLB" },
	[PERF_COUNT_HW_CACHE_ITLB] = { "iTLB", "i-tlb", "Instruction-TLB" },
	[PERF_COUNT_HW_CACHE_BPU] = { "branch", "bpu", "btb", "bpc" },
	[PERF_COUNT_HW_CACHE_NODE] = { "node" },
};

/* Indexed by twice the operation, plus 1 for its misses. */
static spellings CACHE_ACCESSES[] = {
	{ "loads", "load", "read", "refs" },
	{ "load-misses", "load-miss", "read-misses", "misses" },
	{ "stores", "store", "write" },
	{ "store-misses", "store-miss", "write-misses" },
	{ "prefetches", "prefetch" },
	{ "prefetch-misses", "prefetch-miss" },
};

/* The row that spells the first `length` bytes of `text`, or -1. */
static int find_row(spellings *table, size_t rows, const char *text, size_t length)
{
	for (size_t row = 0; row < rows; row++) {
		for (size_t i = 0; i < MAX_SPELLINGS && table[row][i]; i++) {
			if (strlen(table[row][i]) == length &&
			    !strncasecmp(table[row][i], text, length))
				return (int)row;
		}
	}
	return -1;
}

#define FIND_ROW(table, text, length) find_row(table, ARRAY_SIZE(table), text, length)

static bool set_event(struct perf_event_attr *attr, uint32_t type, uint64_t config)
{
	attr->type = type;
	attr->config = config;
	attr->precise_ip = 0;
	return true;
}

static bool parse_cache_event(const char *name, struct perf_event_attr *attr)
{
	for (const char *dash = name; (dash = strchr(dash, '-')); dash++) {
		int cache = FIND_ROW(CACHES, name, dash - name);
		int access = FIND_ROW(CACHE_ACCESSES, dash + 1, strlen(dash + 1));

		if (cache >= 0 && access >= 0)
			return set_event(attr, PERF_TYPE_HW_CACHE,
					 cache | access / 2 << 8 | access % 2 << 16);
	}
	return false;
}

static bool parse_raw_event(const char *name, struct perf_event_attr *attr)
{
	if (name[0] != 'r')
		return false;

	const char *digits = name + (text_starts_with(name, "r0x") ? 3 : 1);
	size_t length = strspn(digits, "0123456789abcdefABCDEF");
	return length >= 1 && length <= 16 && !digits[length] &&
	       set_event(attr, PERF_TYPE_RAW, strtoull(digits, NULL, 16));
}

static bool parse_name(const char *name, struct perf_event_attr *attr)
{
	int hardware = FIND_ROW(HARDWARE, name, strlen(name));
	int software = FIND_ROW(SOFTWARE, name, strlen(name));

	if (hardware >= 0)
		return set_event(attr, PERF_TYPE_HARDWARE, hardware);
	if (software >= 0)
		return set_event(attr, PERF_TYPE_SOFTWARE, software);
	return parse_cache_event(name, attr) || parse_raw_event(name, attr);
}

static int parse_modifiers(const char *modifiers, struct perf_event_attr *attr, struct error *err)
{
	bool names_modes = strpbrk(modifiers, "ukh");
	unsigned precision = 0;

	for (const char *at = modifiers; *at; at++)
		precision += *at == 'p';
	if (modifiers[strspn(modifiers, "ukhpP:")] || precision > MAX_PRECISION)
		return error_set(err, "unknown modifier; use u, k, h, P, or p up to three times");
	attr->exclude_user = names_modes && !strchr(modifiers, 'u');
	attr->exclude_kernel = names_modes && !strchr(modifiers, 'k');
	attr->exclude_hv = names_modes && !strchr(modifiers, 'h');
	attr->precise_ip =
		strchr(modifiers, 'P') ? MAX_PRECISION : MAX(precision, (unsigned)attr->precise_ip);
	return 0;
}

/* NAME[:MODIFIERS] or PMU/TERMS/[MODIFIERS]. Overwrites the text. */
static int parse_event(char *text, struct perf_event_attr *attr, struct error *err)
{
	if (!strchr(text, '/')) {
		if (!parse_name(strsep(&text, ":"), attr))
			return error_set(err, "unknown name; try cycles, cpu-clock, page-faults, "
					      "LLC-load-misses, a raw rNNN or PMU/TERMS/");
		return parse_modifiers(text ?: "", attr, err);
	}

	AUTO_FREE char *pmu_path = xasprintf("%s/%s", PMU_FOLDER, strsep(&text, "/"));
	const char *terms = strsep(&text, "/");
	if (!text)
		return error_set(err, "no closing slash, as in cpu/event=0x3c/");
	if (pmu_event_parse(pmu_path, terms, attr, err) < 0)
		return -1;
	return parse_modifiers(text, attr, err);
}

int event_spec_parse(const char *text, struct perf_event_attr *attr, struct error *err)
{
	AUTO_FREE char *copy = xstrdup(text);

	return parse_event(copy, attr, err) < 0 ? error_wrap(err, "event '%s'", text) : 0;
}

bool event_spec_takes_any_precision(const char *text)
{
	const char *modifiers = strrchr(text, '/') ?: strchr(text, ':');

	return modifiers && strchr(modifiers, 'P');
}

static char *plain_name(const struct perf_event_attr *attr)
{
	/* On a hybrid CPU the upper half of a generic event names its PMU. */
	uint32_t generic = attr->config & PERF_HW_EVENT_MASK;
	uint32_t cache = generic & 0xff, result = generic >> 16;
	uint32_t access = (generic >> 8 & 0xff) * 2 + result;

	if (attr->type == PERF_TYPE_HARDWARE && generic < ARRAY_SIZE(HARDWARE))
		return xstrdup(HARDWARE[generic][0]);
	if (attr->type == PERF_TYPE_SOFTWARE && attr->config < ARRAY_SIZE(SOFTWARE))
		return xstrdup(SOFTWARE[attr->config][0]);
	if (attr->type == PERF_TYPE_HW_CACHE && cache < ARRAY_SIZE(CACHES) && result <= 1 &&
	    access < ARRAY_SIZE(CACHE_ACCESSES))
		return xasprintf("%s-%s", CACHES[cache][0], CACHE_ACCESSES[access][0]);
	if (attr->type == PERF_TYPE_RAW)
		return xasprintf("r%llx", attr->config);
	if (attr->type == PERF_TYPE_TRACEPOINT)
		return xasprintf("tracepoint-%llu", attr->config);
	return xasprintf("pmu-%u/config=0x%llx/", attr->type, attr->config);
}

/* To be freed. */
static char *modifiers_of(const struct perf_event_attr *attr)
{
	bool names_modes = attr->exclude_user || attr->exclude_kernel;

	return xasprintf("%s%s%s%.*s", names_modes && !attr->exclude_kernel ? "k" : "",
			 names_modes && !attr->exclude_user ? "u" : "",
			 names_modes && !attr->exclude_hv ? "h" : "", (int)attr->precise_ip, "ppp");
}

char *event_spec_name(const struct perf_event_attr *attr)
{
	AUTO_FREE char *name = plain_name(attr);
	AUTO_FREE char *modifiers = modifiers_of(attr);

	return xasprintf("%s%s%s", name, *modifiers ? ":" : "", modifiers);
}

char *event_spec_name_as_asked(const char *text, const struct perf_event_attr *attr)
{
	const char *last_slash = strrchr(text, '/');

	if (attr->type < PERF_TYPE_MAX || !last_slash)
		return event_spec_name(attr);

	AUTO_FREE char *modifiers = modifiers_of(attr);
	return xasprintf("%.*s/%s", (int)(last_slash - text), text, modifiers);
}

uint32_t event_spec_flags(const struct perf_event_attr *attr)
{
	bool is_software = attr->type == PERF_TYPE_SOFTWARE;

	if (is_software &&
	    (attr->config == PERF_COUNT_SW_CPU_CLOCK || attr->config == PERF_COUNT_SW_TASK_CLOCK))
		return EVENT_COUNTS_NS;

	/* A fault is sampled at the instruction that took it. */
	bool is_fault = is_software && (attr->config == PERF_COUNT_SW_PAGE_FAULTS ||
					attr->config == PERF_COUNT_SW_PAGE_FAULTS_MIN ||
					attr->config == PERF_COUNT_SW_PAGE_FAULTS_MAJ);
	return is_fault || attr->precise_ip ? EVENT_PRECISE : 0;
}
