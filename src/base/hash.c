/*
 * Wraps xxHash. The library is compiled inline, because short keys then hash faster, and because
 * libpg_query exports the symbols of an older copy.
 */
#include "freshet/base/hash.h"

#include <stdlib.h>
#include <sys/random.h>

#ifndef __clang_analyzer__
#define XXH_INLINE_ALL
#endif
#include <xxhash.h>

uint64_t hash_bytes(Bytes bytes, uint64_t seed)
{
    return XXH3_64bits_withSeed(bytes.data, bytes.len, seed);
}

void hash_digest(Bytes bytes, uint8_t digest[DIGEST_SIZE])
{
    XXH128_canonical_t canonical;
    XXH128_canonicalFromHash(&canonical, XXH3_128bits(bytes.data, bytes.len));
    memcpy(digest, canonical.digest, DIGEST_SIZE);
}

uint64_t random_u64(void)
{
    uint64_t value;
    if (getentropy(&value, sizeof value) != 0)
        abort();
    return value;
}
