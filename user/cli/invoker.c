#include "cli/invoker.h"

#include <grp.h>
#include <pwd.h>

#include "base/array.h"
#include "cli/number.h"

/* 0 if the variable does not hold an id. */
static uint32_t id_from_environment(const char *variable)
{
	struct error ignored;
	uint64_t id;

	return parse_count(getenv(variable) ?: "", UINT32_MAX - 1, &id, &ignored) < 0 ? 0 : id;
}

static gid_t *groups_of(const char *name, gid_t primary)
{
	gid_t *groups = NULL;
	int count = 32;

	/* A list that is too short fails, and yields the size that is needed. */
	do
		arrsetlen(groups, (size_t)count);
	while (getgrouplist(name, primary, groups, &count) < 0);
	arrsetlen(groups, (size_t)count);
	return groups;
}

struct invoker *invoker_find(void)
{
	uid_t uid = id_from_environment("SUDO_UID");
	if (geteuid() != 0 || uid == 0)
		return NULL;

	struct invoker *invoker = NEW(struct invoker);
	struct identity *identity = &invoker->identity;
	const struct passwd *entry = getpwuid(uid);

	identity->uid = uid;
	identity->gid = id_from_environment("SUDO_GID") ?: entry ? entry->pw_gid : uid;
	if (entry) {
		invoker->name = xstrdup(entry->pw_name);
		invoker->home = xstrdup(entry->pw_dir);
		identity->groups = groups_of(invoker->name, identity->gid);
	}
	return invoker;
}

void invoker_free(struct invoker *invoker)
{
	if (!invoker)
		return;
	arrfree(invoker->identity.groups);
	free(invoker->name);
	free(invoker->home);
	free(invoker);
}

static int set_or_unset(const char *variable, const char *value)
{
	return value ? setenv(variable, value, true) : unsetenv(variable);
}

int invoker_become(const struct invoker *invoker)
{
	const struct identity *who = &invoker->identity;

	if (setgroups(arrlenu(who->groups), who->groups) < 0 || setgid(who->gid) < 0 ||
	    setuid(who->uid) < 0)
		return -1;
	if (set_or_unset("USER", invoker->name) < 0 || set_or_unset("LOGNAME", invoker->name) < 0)
		return -1;
	return set_or_unset("HOME", invoker->home);
}
