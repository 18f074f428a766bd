/* Ids are changed by raw system calls, since the C library's wrappers would change every thread. */
#include "base/identity.h"

#include <errno.h>
#include <linux/capability.h>
#include <sys/fsuid.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/array.h"

/* A file-system uid other than 0 also suspends the capabilities that override file modes. */
static void set_file_ids(const struct identity *who)
{
	syscall(SYS_setgroups, arrlenu(who->groups), who->groups);
	setfsgid(who->gid);
	setfsuid(who->uid);
}

/*
 * The thread keeps its capabilities, though not in effect. They are its way back, and they bar the
 * user from tracing it.
 */
static bool take_other_ids(const struct identity *who, struct identity_loan *loan)
{
	getresuid(&loan->uids[0], &loan->uids[1], &loan->uids[2]);
	getresgid(&loan->gids[0], &loan->gids[1], &loan->gids[2]);
	if (prctl(PR_SET_KEEPCAPS, true) < 0)
		return false;
	syscall(SYS_setresgid, who->gid, who->gid, who->gid);
	syscall(SYS_setresuid, who->uid, who->uid, who->uid);
	prctl(PR_SET_KEEPCAPS, false);
	return true;
}

static void restore_other_ids(const struct identity_loan *loan)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	for (size_t i = 0; i < ARRAY_SIZE(sets); i++)
		sets[i].effective = sets[i].permitted;
	syscall(SYS_capset, &header, sets);
	syscall(SYS_setresuid, loan->uids[0], loan->uids[1], loan->uids[2]);
	syscall(SYS_setresgid, loan->gids[0], loan->gids[1], loan->gids[2]);
}

struct identity_loan identity_borrow(const struct identity *who, enum identity_extent extent)
{
	if (!who || geteuid() != 0)
		return (struct identity_loan){ 0 };

	/* An invalid id changes nothing, and yields the current one. */
	struct identity_loan loan = { .is_active = true,
				      .before = { setfsuid(-1), setfsgid(-1), NULL } };
	int group_count = getgroups(0, NULL);
	if (group_count > 0 &&
	    getgroups(group_count, arraddnptr(loan.before.groups, group_count)) < 0)
		arrfree(loan.before.groups);
	set_file_ids(who);
	loan.is_whole = extent == IDENTITY_WHOLE && take_other_ids(who, &loan);
	return loan;
}

void identity_return(struct identity_loan *loan)
{
	int saved_errno = errno;

	if (loan->is_whole)
		restore_other_ids(loan);
	if (loan->is_active)
		set_file_ids(&loan->before);
	arrfree(loan->before.groups);
	*loan = (struct identity_loan){ 0 };
	errno = saved_errno;
}
