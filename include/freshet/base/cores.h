/* Finds out how many cores the process may use. */
#pragma once

#include <stddef.h>

/* The cores of its affinity mask, or its CPU quota if that is less. It is at least 1. */
size_t cores_available(void);

/*
 * The least CPU quota of the process's cgroup and that cgroup's ancestors, in cores, rounded up. It
 * is SIZE_MAX if there is none. `root` is put before every path: it is "", except in tests.
 */
size_t cores_of_quota(const char *root);
