/*
 * Reads the system's tzdata (TZif files, RFC 8536), as PostgreSQL does.
 *
 * ICU cannot do this job, because it carries its own copy of the data, which is older (2022e
 * against 2025b in Debian 12). The C library cannot either, because it has only one zone per
 * process.
 */
#include <strings.h>

#include "freshet/base/files.h"
#include "freshet/types/datetime.h"
#include "types/scan.h"
#include "zone_internal.h"

#define ZONEINFO "/usr/share/zoneinfo"

enum { MAX_FILE_SIZE = 1024 * 1024, HEADER_SIZE = 44, COUNTS_AT = 20, TYPE_SIZE = 6 };

/*
 * Finds a zone's file, ignoring case. Each part of the path is taken from a directory listing that
 * has no names starting with a dot, so the path cannot leave ZONEINFO.
 */
static const char *find_path(Arena *scratch, const char *name, Error *err)
{
    const char *path = ZONEINFO;
    char *rest = arena_strdup(scratch, name);
    for (const char *part; (part = strsep(&rest, "/"));) {
        char **entries;
        size_t count;
        if (!dir_list(scratch, path, &entries, &count, err))
            return NULL;
        size_t i = 0;
        while (i < count && strcasecmp(entries[i], part) != 0)
            i++;
        if (i == count)
            return NULL;
        path = arena_printf(scratch, "%s/%s", path, entries[i]);
    }
    return path;
}

static uint32_t take_be32(Bytes *in)
{
    uint32_t value = 0;
    for (int i = 0; i < 4; i++)
        value = value << 8 | take_byte(in);
    return value;
}

typedef struct TzifBlock {
    Bytes instants;
    Bytes type_indexes; /* one for each instant */
    Bytes types;
    Bytes names; /* each ends with a NUL */
    size_t leap_count;
} TzifBlock;

static bool take_block(Bytes *in, size_t instant_size, TzifBlock *block)
{
    Bytes header = take_bytes(in, HEADER_SIZE);
    if (header.len < HEADER_SIZE || !bytes_starts_with(header, bytes_str("TZif")))
        return false;
    take_bytes(&header, COUNTS_AT);
    size_t flag_count = take_be32(&header);
    flag_count += take_be32(&header);
    block->leap_count = take_be32(&header);
    size_t count = take_be32(&header);
    size_t type_count = take_be32(&header);
    size_t names_size = take_be32(&header);
    size_t unused = block->leap_count * (instant_size + 4) + flag_count;
    block->instants = take_bytes(in, count * instant_size);
    block->type_indexes = take_bytes(in, count);
    block->types = take_bytes(in, type_count * TYPE_SIZE);
    block->names = take_bytes(in, names_size);
    take_bytes(in, unused);
    return in->len > 0; /* something follows both blocks, so neither was cut short */
}

static bool is_in_name(int c)
{
    return c != '\0';
}

static bool read_type(const TzifBlock *block, size_t index, ZoneTransition *out)
{
    Bytes type = block->types;
    take_bytes(&type, index * TYPE_SIZE);
    if (type.len < TYPE_SIZE)
        return false;
    out->offset_s = (int32_t)take_be32(&type);
    Bytes names = block->names;
    take_bytes(&names, type.data[1]);
    out->name = scan_while(&names, is_in_name);
    return true;
}

static bool read_tzif(Arena *arena, Bytes in, Zone *zone)
{
    /* The first block is for readers that know only 32-bit instants. */
    TzifBlock block;
    if (!take_block(&in, 4, &block) || !take_block(&in, 8, &block))
        return false;
    block.names = arena_copy(arena, block.names);
    if (!read_type(&block, 0, &zone->first))
        return false;
    zone->counts_leap_seconds = block.leap_count > 0;
    zone->transition_count = block.type_indexes.len;
    zone->transitions = ARENA_NEW(arena, ZoneTransition, zone->transition_count);
    zone->rule =
        (PosixRule){ .standard_s = zone->first.offset_s, .standard_name = zone->first.name };
    for (size_t i = 0; i < zone->transition_count; i++) {
        ZoneTransition *transition = &zone->transitions[i];
        transition->at_s =
            (int64_t)(take_be64(&block.instants) - UNIX_EPOCH_DAYS * SECONDS_PER_DAY);
        if (!read_type(&block, block.type_indexes.data[i], transition))
            return false;
        zone->rule.standard_s = transition->offset_s;
        zone->rule.standard_name = transition->name;
    }
    Bytes footer = arena_copy(arena, text_trim(in));
    return footer.len == 0 || posix_rule_parse(footer, &zone->rule);
}

bool zone_file_load(Arena *arena, const char *name, Zone *zone)
{
    Arena scratch = { 0 };
    Error ignored = { 0 }; /* the name may still be a POSIX rule */
    Bytes contents;
    Zone loaded = { 0 };
    const char *path = find_path(&scratch, name, &ignored);
    bool ok = path && file_read(&scratch, path, MAX_FILE_SIZE, &contents, &ignored) &&
              read_tzif(arena, contents, &loaded);
    if (ok) {
        loaded.name = arena_strdup(arena, path + strlen(ZONEINFO "/"));
        *zone = loaded;
    }
    error_clear(&ignored);
    arena_free(&scratch);
    return ok;
}
