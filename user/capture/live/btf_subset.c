#include "capture/live/btf_subset.h"

#include <bpf/btf.h>
#include <bpf/libbpf.h>
#include <string.h>
#include <sys/mman.h>
#include <xxhash.h>

#include "base/file.h"
#include "base/idmap.h"

struct subset {
	struct btf *kernel, *copies;
	struct idmap copy_by_id;
	bool has_failed;
};

/* 0 for a type at which no relocation can start. */
static uint64_t name_hash(const struct btf *btf, uint32_t id)
{
	const struct btf_type *type = btf__type_by_id(btf, id);

	if (!type->name_off || !(btf_is_composite(type) || btf_is_typedef(type)))
		return 0;

	const char *name = btf__name_by_offset(btf, type->name_off);
	return XXH3_64bits(name, strlen(name));
}

static bool add_names(struct idmap *names, const struct bpf_image *image)
{
	struct bpf_object *object = bpf_object__open_mem(image->bytes, image->size, NULL);
	const struct btf *btf = object ? bpf_object__btf(object) : NULL;
	bool has_types = btf;

	for (uint32_t id = 1; btf && id < btf__type_cnt(btf); id++)
		*idmap_slot(names, name_hash(btf, id)) = id;
	bpf_object__close(object);
	return has_types;
}

/* A new copy still refers to other types by the kernel's ids. */
static uint32_t copy_of(struct subset *subset, uint32_t id)
{
	if (!id)
		return 0;

	uint32_t *copy = idmap_slot(&subset->copy_by_id, id);
	if (*copy == NO_ID) {
		int added = btf__add_type(subset->copies, subset->kernel,
					  btf__type_by_id(subset->kernel, id));

		subset->has_failed |= added < 0;
		*copy = MAX(added, 0);
	}
	return *copy;
}

/* The place of one of the type's references to others, or NULL after the last. */
static uint32_t *reference_of(struct btf *btf, uint32_t id, uint32_t index)
{
	struct btf_type *type = (struct btf_type *)btf__type_by_id(btf, id);

	if (btf_is_composite(type))
		return index < btf_vlen(type) ? &btf_members(type)[index].type : NULL;
	if (btf_is_array(type) && index < 2)
		return index ? &btf_array(type)->index_type : &btf_array(type)->type;
	return !index && (btf_is_ptr(type) || btf_is_typedef(type) || btf_is_mod(type))
		       ? &type->type
		       : NULL;
}

static void copy_contents(struct subset *subset, uint32_t id)
{
	bool is_pointer = btf_is_ptr(btf__type_by_id(subset->copies, id));

	for (uint32_t i = 0; reference_of(subset->copies, id, i); i++) {
		/* Adding a type moves the others. */
		uint32_t copy =
			is_pointer ? 0 : copy_of(subset, *reference_of(subset->copies, id, i));

		*reference_of(subset->copies, id, i) = copy;
	}
}

static int write_subset(struct subset *subset, const struct idmap *names)
{
	for (uint32_t id = 1; id < btf__type_cnt(subset->kernel); id++) {
		uint64_t hash = name_hash(subset->kernel, id);

		if (hash && idmap_get(names, hash) != NO_ID)
			copy_of(subset, id);
	}
	for (uint32_t id = 1; id < btf__type_cnt(subset->copies); id++)
		copy_contents(subset, id);

	uint32_t size;
	const void *bytes = btf__raw_data(subset->copies, &size);
	AUTO_FD int fd = memfd_create("btf", MFD_CLOEXEC);
	if (subset->has_failed || !bytes || fd < 0 || file_write_all(fd, bytes, size) < 0)
		return -1;
	return TAKE_FD(fd);
}

int btf_subset_make(const struct bpf_image *images, size_t count)
{
	AUTO_IDMAP struct idmap names = { 0 };

	for (size_t i = 0; i < count; i++)
		if (!add_names(&names, &images[i]))
			return -1;

	struct subset subset = { .kernel = btf__parse_raw(KERNEL_BTF), .copies = btf__new_empty() };
	int fd = subset.kernel && subset.copies ? write_subset(&subset, &names) : -1;

	btf__free(subset.kernel);
	btf__free(subset.copies);
	idmap_clear(&subset.copy_by_id);
	return fd;
}
