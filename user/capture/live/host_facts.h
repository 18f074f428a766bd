/* What --info says of the machine on which a live recording is made. */
#pragma once

#include "capture/info.h"

void host_facts_add(struct capture_info *info);
