/* What confines the server beyond the chroot, and without root too. */
#pragma once

#include "base/error.h"

/*
 * With no thread yet, in the working directory. Sets no_new_privs and, where the kernel has
 * Landlock, shuts out the rest of the file system.
 */
bool sandbox_restrict_files(struct error *error);

/* Once every thread runs. From then on a system call that is not on the list fails with ENOSYS. */
bool sandbox_restrict_calls(bool may_connect, struct error *error);
