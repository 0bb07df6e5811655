/* Hashes bytes with XXH3. The hashes are stored on disk, so the function must never change. */
#pragma once

#include "freshet/base/bytes.h"

enum { DIGEST_SIZE = 16 };

uint64_t hash_bytes(Bytes bytes, uint64_t seed);
void hash_digest(Bytes bytes, uint8_t digest[DIGEST_SIZE]);

/* Returns a number from the operating system's random generator. */
uint64_t random_u64(void);
