#include "base/identity.h"

#include <errno.h>
#include <sys/fsuid.h>
#include <sys/syscall.h>

#include "base/array.h"

/* A file-system uid other than 0 also suspends the capabilities that override file modes. */
static void become(const struct identity *who)
{
	/* The C library's setgroups() would change every thread. */
	syscall(SYS_setgroups, arrlenu(who->groups), who->groups);
	setfsgid(who->gid);
	setfsuid(who->uid);
}

struct identity_loan identity_borrow(const struct identity *who)
{
	if (!who || geteuid() != 0)
		return (struct identity_loan){ 0 };

	/* An invalid id changes nothing, and yields the current one. */
	struct identity before = { setfsuid(-1), setfsgid(-1), NULL };
	int group_count = getgroups(0, NULL);
	if (group_count > 0 && getgroups(group_count, arraddnptr(before.groups, group_count)) < 0)
		arrfree(before.groups);
	become(who);
	return (struct identity_loan){ true, before };
}

void identity_return(struct identity_loan *loan)
{
	int saved_errno = errno;

	if (loan->is_active)
		become(&loan->before);
	arrfree(loan->before.groups);
	loan->is_active = false;
	errno = saved_errno;
}
