#include "binary/unwind/unwind_compiler.h"

#include "binary/unwind/cfi.h"
#include "binary/unwind/unwind_arch.h"
#include "binary/unwind/unwind_stubs.h"

enum {
	MAX_FUNCTION_ALIGNMENT = 64,
	/* Samples wait while frames are inferred, so a file gets no more code decoded than this. */
	MAX_INFERRED_BYTES = 2 << 20,
};

/* Go's own table comes before its .debug_frame, which has no roots or stack switches. */
enum source_rank {
	SOURCE_EH_FRAME,
	SOURCE_GO,
	SOURCE_OWN_DEBUG_FRAME,
	SOURCE_SEPARATE_DEBUG_FRAME,
	SOURCE_COUNT,
};

/* The first and last are small, but take a library's first page faults. */
static const char *const text_names[] = { ".init", ".text", ".fini" };

struct unwind_compiler {
	struct unwind_builder builder;
	const struct go_table *go;
	Elf *debug_elf;

	/* Each is opened only when those before it have left some code undescribed. */
	struct unwind_source sources[SOURCE_COUNT];
	size_t open_count;

	struct unwind_stubs stubs;
	struct address_range texts[ARRAY_SIZE(text_names)];
	struct address_range instructions; /* the code, less any headers that share its segment */
	struct idmap inferred_gaps;	   /* by their starts */
	size_t inferred_bytes;
};

struct unwind_compiler *unwind_compiler_new(const struct elf_layout *layout,
					    const struct go_table *go, Elf *debug_elf)
{
	const struct arch *arch = arch_for(layout->header.e_machine);

	if (!arch)
		return NULL;

	AUTO(unwind_compiler) *compiler = NEW(struct unwind_compiler);

	unwind_builder_init(&compiler->builder, layout, arch);
	if (!compiler->builder.code.end)
		return NULL;
	compiler->go = go;
	compiler->debug_elf = debug_elf;
	compiler->stubs = unwind_stubs_find(layout);
	for (size_t i = 0; i < ARRAY_SIZE(text_names); i++)
		compiler->texts[i] =
			elf_extent_range(elf_layout_section(layout->elf, text_names[i]));
	compiler->instructions = elf_layout_code_sections(layout->elf);
	if (!compiler->instructions.end)
		compiler->instructions = compiler->builder.code;
	return TAKE(compiler);
}

void unwind_compiler_free(struct unwind_compiler *compiler)
{
	if (!compiler)
		return;
	for (size_t rank = 0; rank < compiler->open_count; rank++)
		unwind_source_release(&compiler->sources[rank]);
	unwind_builder_release(&compiler->builder);
	idmap_clear(&compiler->inferred_gaps);
	free(compiler);
}

struct address_range unwind_compiler_code(const struct unwind_compiler *compiler)
{
	return compiler->builder.code;
}

static struct unwind_source open_source(const struct unwind_compiler *compiler,
					enum source_rank rank)
{
	const struct unwind_builder *builder = &compiler->builder;

	switch (rank) {
	case SOURCE_EH_FRAME:
		return cfi_open_eh_frame(builder);
	case SOURCE_GO:
		return unwind_go_source(compiler->go);
	case SOURCE_OWN_DEBUG_FRAME:
		return cfi_open_debug_frame(builder, builder->layout->elf);
	default:
		return compiler->debug_elf ? cfi_open_debug_frame(builder, compiler->debug_elf)
					   : (struct unwind_source){ 0 };
	}
}

/* Sources are asked for in the order of their ranks. */
static const struct unwind_source *source_of(struct unwind_compiler *compiler,
					     enum source_rank rank)
{
	if (rank == compiler->open_count)
		compiler->sources[compiler->open_count++] = open_source(compiler, rank);
	return &compiler->sources[rank];
}

static bool window_is_described(const struct unwind_compiler *compiler)
{
	const struct unwind_builder *builder = &compiler->builder;
	AUTO_ARRAY struct address_range *gaps =
		unwind_builder_gaps(builder, compiler->instructions);

	array_for_each(gap, gaps)
		if (address_ranges_overlap(*gap, builder->window))
			return false;
	return true;
}

/* Counts a gap against the file's limit, once however many pieces it spans. */
static bool may_infer(struct unwind_compiler *compiler, struct code_span gap)
{
	uint32_t *is_allowed = idmap_slot(&compiler->inferred_gaps, gap.addr);

	if (*is_allowed == NO_ID) {
		*is_allowed = gap.size <= MAX_INFERRED_BYTES - compiler->inferred_bytes;
		compiler->inferred_bytes += *is_allowed ? gap.size : 0;
	}
	return *is_allowed;
}

static void infer_section(struct unwind_compiler *compiler, struct address_range section)
{
	struct unwind_builder *builder = &compiler->builder;
	AUTO_ARRAY struct address_range *gaps = unwind_builder_gaps(builder, section);

	array_for_each(gap, gaps) {
		/* What could be mere padding before the next function is not worth paging in. */
		uint64_t alignment = MIN(gap->end & -gap->end, MAX_FUNCTION_ALIGNMENT);
		uint64_t size = gap->end - gap->start;

		if (size < alignment || !unwind_builder_accepts(builder, gap->start, size))
			continue;

		struct code_span code = unwind_builder_code_at(builder, gap->start);

		code.size = size;
		if (may_infer(compiler, code))
			unwind_builder_add_whole(builder, code, builder->arch->unwind->infer);
	}
	unwind_builder_merge(builder, LAYER_UNDER);
}

static struct address_range widened(struct address_range range, uint64_t margin)
{
	return (struct address_range){ range.start - MIN(range.start, margin),
				       range.end + MIN(UINT64_MAX - range.end, margin) };
}

struct unwind_table *unwind_compiler_piece(struct unwind_compiler *compiler, uint64_t addr)
{
	struct unwind_builder *builder = &compiler->builder;
	uint64_t start = rounddown(addr, UNWIND_PIECE_BYTES);
	struct address_range piece = { start, start + MIN(UINT64_MAX - start, UNWIND_PIECE_BYTES) };

	if (!address_ranges_overlap(piece, builder->code))
		return NULL;
	unwind_builder_start(builder, widened(piece, UNWIND_STUB_REACH));
	for (size_t rank = 0; rank < SOURCE_COUNT; rank++) {
		if (rank == compiler->open_count && window_is_described(compiler))
			break;
		unwind_source_compile(source_of(compiler, rank), builder);
	}
	unwind_stubs_compile(&compiler->stubs, builder);

	unwind_builder_narrow(builder, piece);
	for (size_t i = 0; builder->arch->unwind->infer && i < ARRAY_SIZE(compiler->texts); i++)
		infer_section(compiler, compiler->texts[i]);
	return unwind_builder_finish(builder);
}

bool unwind_compiler_function(struct unwind_compiler *compiler, uint64_t addr,
			      struct address_range *out)
{
	for (size_t rank = 0; rank < SOURCE_COUNT; rank++)
		if (unwind_source_function(source_of(compiler, rank), &compiler->builder, addr,
					   out))
			return true;
	return false;
}
