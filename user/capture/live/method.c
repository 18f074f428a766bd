#include "capture/live/method.h"

#include <bpf/libbpf.h>
#include <linux/capability.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <sys/syscall.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "capture/live/kernel_version.h"
#include "capture/sampler/btf_subset.h"

#define MET NULL

static PRINTF_LIKE(2) struct bpf_finding finding(const char *remedy, const char *format, ...)
{
	struct bpf_finding result = { .remedy = remedy };
	va_list args;

	va_start(args, format);
	vsnprintf(result.text, sizeof(result.text), format, args);
	va_end(args);
	return result;
}

static struct bpf_finding check_kernel(void)
{
	static const char update[] = "update to a later 6.1 than 6.1.35, or to 6.3.10 or later";
	AUTO_FREE char *signature = file_read_text("/proc/version_signature");
	struct utsname system;

	uname(&system);

	struct kernel_names names = { system.release, system.version, signature };
	struct kernel_version version = kernel_version_parse(&names);
	enum kernel_fitness fitness = kernel_version_fitness(version);
	if (fitness == KERNEL_FIT)
		return finding(MET, "%s", system.release);
	if (fitness == KERNEL_TOO_OLD)
		return finding(update, "Linux %s is too old for the BPF sampler", system.release);
	if (!version.patch)
		return finding(update, "Linux %s may be one that deadlocks when BPF reads a stack",
			       system.release);
	return finding(update, "Linux %u.%u.%u can deadlock when BPF reads a stack", version.major,
		       version.minor, version.patch);
}

static struct bpf_finding check_btf(void)
{
	if (access(KERNEL_BTF, R_OK) == 0)
		return finding(MET, "yes");
	return finding("boot one built with CONFIG_DEBUG_INFO_BTF=y", "this kernel has no BTF");
}

/* The file lists the levels, with the present one in brackets. */
static struct bpf_finding check_lockdown(void)
{
	AUTO_FREE char *levels = file_read_text("/sys/kernel/security/lockdown");
	const char *bracket = levels ? strchr(levels, '[') : NULL;

	if (!bracket)
		return finding(MET, "none that can be seen");
	if (strstr(levels, "[confidentiality]"))
		return finding("boot with lockdown=integrity",
			       "the kernel's lockdown forbids BPF to read its memory");
	return finding(MET, "%.*s", (int)strcspn(bracket + 1, "]"), bracket + 1);
}

static bool has_capability(int capability)
{
	struct __user_cap_header_struct header = { .version = _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct sets[_LINUX_CAPABILITY_U32S_3] = { 0 };

	syscall(SYS_capget, &header, sets);
	return sets[CAP_TO_INDEX(capability)].effective & CAP_TO_MASK(capability);
}

static struct bpf_finding check_privileges(void)
{
	bool is_capable = has_capability(CAP_SYS_ADMIN) ||
			  (has_capability(CAP_BPF) && has_capability(CAP_PERFMON));

	/* Capabilities count for nothing in a user namespace, or under a system call filter. */
	if (is_capable && libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_PERF_EVENT, NULL) == 1)
		return finding(MET, "BPF is permitted");
	if (geteuid() == 0)
		return finding("give the container CAP_BPF and CAP_PERFMON",
			       "BPF is not permitted, even to root");
	return finding("use sudo, or grant CAP_BPF and CAP_PERFMON", "BPF is not permitted");
}

const struct bpf_need bpf_needs[] = {
	{ "Kernel", check_kernel },
	{ "BTF", check_btf },
	{ "Lockdown", check_lockdown },
	{ "Privileges", check_privileges },
	{ 0 },
};

int method_check_bpf(struct error *why_not)
{
	for (const struct bpf_need *need = bpf_needs; need->topic; need++) {
		struct bpf_finding found = need->check();

		if (found.remedy)
			return error_set(why_not, "%s; %s", found.text, found.remedy);
	}
	return 0;
}
