/* Tells a server that does not answer from a machine that is too busy to run it, or us. */
#pragma once

#include <stdint.h>

/*
 * Returns `limit_ms`, or up to five times as much while many more threads are ready to run than the
 * machine has cores. It reads a small file of the kernel's.
 */
int64_t load_stretch_ms(int64_t limit_ms);
