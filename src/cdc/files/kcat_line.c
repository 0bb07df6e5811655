/*
 * Parses the lines of kcat -J. kcat escapes control characters, but writes other bytes as they are.
 * So a line with Avro in it is not UTF-8, and not JSON. What is scanned is therefore a copy with
 * those bytes masked, and each string is then taken from the same place in the line itself.
 */
#include "kcat_line.h"

#include "cdc/json/token.h"

typedef struct KcatLine {
    Bytes line, masked;
    JsonToken topic, partition, offset, ts, headers, key, payload;
} KcatLine;

typedef struct KcatRecord {
    Header *headers;
    size_t header_count;
    int64_t time_ms;
} KcatRecord;

/* A quick test that saves most lines a scan. jq can reorder members, so any of kcat's will do. */
static bool starts_like_kcat(Bytes line)
{
    static const char *const names[] = { "topic",  "partition", "offset", "tstype", "ts",
                                         "broker", "headers",   "key",    "payload" };
    const uint8_t *end = line.data + line.len;
    JsonToken name;
    if (line.data[0] != '{' || !token_scan(skip_json_space(line.data + 1, end), end, 1, &name))
        return false;
    for (size_t i = 0; i < COUNT_OF(names); i++)
        if (token_equals(name, names[i]))
            return true;
    return false;
}

static Bytes mask(Bytes line, Arena *arena)
{
    uint8_t *copy = arena_alloc(arena, line.len);
    for (size_t i = 0; i < line.len; i++)
        copy[i] = line.data[i] < 0x80 ? line.data[i] : '?';
    return bytes_of(copy, line.len);
}

static bool parse(Bytes line, Arena *arena, KcatLine *out)
{
    *out = (KcatLine){ .line = line, .masked = mask(line, arena) };
    const uint8_t *start = out->masked.data, *end = start + line.len;
    JsonToken object;
    if (!token_scan(start, end, 0, &object) || skip_json_space(start + object.text.len, end) != end)
        return false;
    const struct {
        const char *name;
        JsonToken *token;
    } members[] = { { "topic", &out->topic },     { "partition", &out->partition },
                    { "offset", &out->offset },   { "ts", &out->ts },
                    { "headers", &out->headers }, { "key", &out->key },
                    { "payload", &out->payload } };
    for (JsonWalk walk = token_walk(object); token_next(&walk);) {
        for (size_t i = 0; i < COUNT_OF(members); i++) {
            if (token_equals(walk.name, members[i].name))
                *members[i].token = walk.value;
        }
    }
    return out->partition.kind != TOKEN_ABSENT && out->offset.kind != TOKEN_ABSENT &&
           out->payload.kind != TOKEN_ABSENT;
}

/* kcat quotes what it read, unless it deserialised it. */
static bool read_part(const KcatLine *line, JsonToken part, Arena *arena, Bytes *out, Error *err)
{
    *out = (Bytes){ 0 };
    if (token_is_null_or_absent(part))
        return true;
    part.text.data = line->line.data + (part.text.data - line->masked.data);
    if (token_is_string(part))
        return token_unescape(part, arena, out, err);
    *out = part.text;
    return true;
}

/* kcat writes headers as a list of names and values in turn. Other tools write an object. */
static bool read_headers(const KcatLine *line, Arena *arena, KcatRecord *record, Error *err)
{
    for (JsonWalk walk = token_walk(line->headers); token_next(&walk);) {
        Header *header = ARENA_PUSH(arena, record->headers, record->header_count);
        JsonToken name = walk.named ? walk.name : walk.value;
        if (!token_is_string(name) || (!walk.named && !token_next(&walk)))
            return error_set(err, SQLSTATE_DATA_EXCEPTION,
                             "field \"headers\" is not a list of names and values");
        if (!read_part(line, name, arena, &header->name, err) ||
            !read_part(line, walk.value, arena, &header->value, err))
            return false;
    }
    return true;
}

static bool record_header(const void *object, size_t index, Header *out)
{
    const KcatRecord *record = object;
    if (index < record->header_count)
        *out = record->headers[index];
    return index < record->header_count;
}

static int64_t record_time_ms(const void *object)
{
    return ((const KcatRecord *)object)->time_ms;
}

bool kcat_line_read(Bytes text, Arena *arena, Message *out, Error *err)
{
    static const MessageClass class = { .header = record_header, .time_ms = record_time_ms };
    KcatLine line;
    if (!starts_like_kcat(text))
        return false;
    arena_reset(arena);
    if (!parse(text, arena, &line))
        return false;

    int64_t partition, offset;
    if (!token_to_int64(line.partition, &partition) || partition < 0 || partition > INT32_MAX)
        return error_set(err, SQLSTATE_DATA_EXCEPTION, "field \"partition\" is not a partition");
    if (!token_to_int64(line.offset, &offset) || offset < 0 || offset == INT64_MAX)
        return error_set(err, SQLSTATE_DATA_EXCEPTION, "field \"offset\" is not an offset");
    KcatRecord *record = ARENA_NEW(arena, KcatRecord, 1);
    if (!token_to_int64(line.ts, &record->time_ms) || record->time_ms < 0)
        record->time_ms = 0;
    *out = (Message){
        .partition = (int32_t)partition, .offset = offset, .class = &class, .record = record
    };
    if (token_is_string(line.topic)) {
        out->topic = arena_string(arena, token_text(line.topic, arena));
        out->topic_partition = out->partition;
    }
    return read_headers(&line, arena, record, err) &&
           read_part(&line, line.key, arena, &out->key, err) &&
           read_part(&line, line.payload, arena, &out->value, err);
}
