/* Any text gives an error or a valid profile. */
#include "profile/validate.h"
#include "store/folded_input.h"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	struct file_bytes file = { data, size, false };
	AUTO(profile) *profile = NULL;
	struct error err;

	if (folded_input_is_likely(&file) && folded_input_read(&file, &profile, &err) == 0 &&
	    profile_validate(profile, &err) < 0)
		abort();
	return 0;
}
