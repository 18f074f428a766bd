#include "output/output.h"

int output_finish(FILE *out, struct error *err)
{
	if (fflush(out) != 0 || ferror(out))
		return error_from_errno(err, "cannot write the output");
	return 0;
}
