/*
 * Computes delays between retries. Jitter keeps clients that failed together from retrying
 * together.
 */
#include "freshet/base/backoff.h"

#include "freshet/base/hash.h"

enum { FIRST_MS = 100, LONGEST_MS = 5000 };

int64_t backoff_next_ms(Backoff *backoff)
{
    backoff->ceiling_ms = backoff->ceiling_ms ? MIN(backoff->ceiling_ms * 2, LONGEST_MS) : FIRST_MS;
    return backoff->ceiling_ms - (int64_t)(random_u64() % (uint64_t)(backoff->ceiling_ms / 2));
}
