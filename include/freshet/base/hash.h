/* XXH3. The results are part of stored formats. */
#pragma once

#include "freshet/base/bytes.h"

enum { DIGEST_SIZE = 16 };

uint64_t hash_bytes(Bytes bytes, uint64_t seed);
void hash_digest(Bytes bytes, uint8_t digest[DIGEST_SIZE]);

/* From the system's generator. */
uint64_t random_u64(void);
