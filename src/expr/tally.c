/* One limb is kept above the highest term, which is room for the carries of 2^63 terms. */
#include "tally.h"

enum { LIMB_BYTES = sizeof(uint64_t) };

static uint64_t sign_fill(const Tally *tally)
{
    return tally->count && tally->limbs[tally->count - 1] >> 63 ? UINT64_MAX : 0;
}

static void widen(Tally *tally, uint32_t low, uint32_t end, Arena *arena)
{
    if (tally->count) {
        end = MAX(end, tally->low + tally->count);
        low = MIN(low, tally->low);
    }
    uint64_t *limbs = ARENA_NEW(arena, uint64_t, end - low);
    if (tally->count) {
        uint32_t shift = tally->low - low;
        for (uint32_t i = 0; shift + i < end - low; i++)
            limbs[shift + i] = i < tally->count ? tally->limbs[i] : sign_fill(tally);
    }
    *tally = (Tally){ limbs, low, end - low };
}

void tally_add(Tally *tally, const uint64_t *magnitude, uint32_t count, uint32_t low,
               int64_t weight, Arena *arena)
{
    uint32_t end = low + count + 1;
    if (low < tally->low || end > tally->low + tally->count)
        widen(tally, low, end, arena);
    uint64_t *limbs = tally->limbs + (low - tally->low);
    uint32_t reach = tally->low + tally->count - low;
    __int128 carry = 0;
    for (uint32_t i = 0; i < reach; i++) {
        carry += (__int128)(i < count ? magnitude[i] : 0) * weight + limbs[i];
        limbs[i] = (uint64_t)carry;
        carry >>= 64;
    }
}

const uint64_t *tally_magnitude(const Tally *tally, Arena *arena, bool *negative)
{
    *negative = sign_fill(tally);
    if (!*negative)
        return tally->limbs;
    uint64_t *limbs = ARENA_NEW(arena, uint64_t, tally->count);
    bool carry = true;
    for (uint32_t i = 0; i < tally->count; i++) {
        limbs[i] = ~tally->limbs[i] + carry;
        carry = carry && limbs[i] == 0;
    }
    return limbs;
}

/* The bytes without the zeros below and the copies of the sign above; then where they start. */
void tally_save(const Tally *tally, Buf *out)
{
    const uint8_t *bytes = (const uint8_t *)tally->limbs;
    size_t start = 0;
    size_t end = (size_t)tally->count * LIMB_BYTES;
    while (start < end && bytes[start] == 0)
        start++;
    while (end > start + 1 && bytes[end - 1] == (bytes[end - 2] & 0x80 ? 0xff : 0))
        end--;
    buf_put_varint(out, end - start);
    if (start < end) {
        buf_put(out, bytes + start, end - start);
        buf_put_varint(out, (size_t)tally->low * LIMB_BYTES + start);
    }
}

void tally_load(Tally *tally, Bytes *in, Arena *arena)
{
    Bytes saved = take_sized(in);
    if (saved.len == 0)
        return;
    uint64_t start = take_varint(in);
    size_t offset = start % LIMB_BYTES;
    size_t end = offset + saved.len;
    tally->low = (uint32_t)(start / LIMB_BYTES);
    tally->count = (uint32_t)((end + LIMB_BYTES - 1) / LIMB_BYTES) + 1;
    tally->limbs = ARENA_NEW(arena, uint64_t, tally->count);
    uint8_t *bytes = (uint8_t *)tally->limbs;
    memcpy(bytes + offset, saved.data, saved.len);
    if (saved.data[saved.len - 1] & 0x80)
        memset(bytes + end, 0xff, (size_t)tally->count * LIMB_BYTES - end);
}
