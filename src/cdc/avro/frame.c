/*
 * Finds the schema id in a message's headers or payload, and the schema that it names.
 *
 * Headers must be checked first, since a bare datum can begin with any bytes. But they are slow to
 * read. So they are skipped for a message that begins like the previous one, if that one had no
 * schema header.
 *
 * A number in a payload may be either of Apicurio's two kinds of id, and both may name a schema.
 * Then the schema that the datum fits is taken. If it fits both, an earlier datum of the topic
 * decides.
 */
#include "freshet/cdc/avro_frame.h"

#include <assert.h>
#include <inttypes.h>
#include <stdio.h>

#include "cdc/decode/unsupported_format.h"
#include "freshet/base/memory.h"
#include "to_json.h"

enum { GUID_BYTES = 16, MAX_KNOWN_SCHEMAS = 64, MAX_INLINE_SCHEMAS = 1024 };

typedef enum FrameKind {
    FRAME_NONE,
    FRAME_NUMBER, /* an id that does not say of which kind it is */
    FRAME_GUID,
    FRAME_GLOBAL_ID,
    FRAME_CONTENT_ID,
    FRAME_INLINE /* the schema itself */
} FrameKind;

typedef struct AvroFrame {
    FrameKind frame_kind;
    Bytes id;
    Bytes body;
    bool in_payload;
    MessagePart part;
    const char *topic; /* or NULL */
} AvroFrame;

typedef struct KnownSchema {
    FrameKind frame_kind;
    size_t id_len;
    uint8_t id[GUID_BYTES];
    const AvroSchema *schema;
} KnownSchema;

typedef struct InlineSchema {
    Bytes text;
    AvroSchema *schema;
} InlineSchema;

/* How a topic's recent keys, or its recent values, were framed. */
typedef struct FrameCache {
    bool was_json;
    Buf prefix; /* the start of the last message, if its id was in the payload */
    const AvroSchema *prefix_schema;
    KnownSchema known[MAX_KNOWN_SCHEMAS];
    size_t known_count; /* how many were ever added; the oldest are overwritten */
} FrameCache;

struct AvroFramer {
    Registry *registry;
    const char *topic;
    FrameCache caches[2];
    bool has_kind; /* a datum has shown which kind of id the topic's numbers are */
    SchemaIdKind kind;
    InlineSchema *inlines;
    size_t inline_count;
    size_t inherited_count; /* the first so many of `inlines` are another framer's */
    bool is_copy;
    uint64_t version;
    Arena arena;
};

AvroFramer *avro_framer_new(Registry *registry, const char *topic)
{
    AvroFramer *framer = MEM_NEW(AvroFramer, 1);
    framer->registry = registry;
    framer->topic = topic;
    return framer;
}

void avro_framer_free(AvroFramer *framer)
{
    if (!framer)
        return;
    for (size_t i = framer->inherited_count; i < framer->inline_count; i++)
        avro_schema_free(framer->inlines[i].schema);
    buf_free(&framer->caches[MESSAGE_KEY].prefix);
    buf_free(&framer->caches[MESSAGE_VALUE].prefix);
    arena_free(&framer->arena);
    free(framer);
}

uint64_t avro_framer_version(const AvroFramer *framer)
{
    return framer->version;
}

void avro_framer_inherit(AvroFramer *framer, const AvroFramer *original)
{
    for (size_t part = 0; part < COUNT_OF(framer->caches); part++) {
        const FrameCache *cache = &original->caches[part];
        memcpy(framer->caches[part].known, cache->known, sizeof cache->known);
        framer->caches[part].known_count = cache->known_count;
    }
    for (size_t i = 0; i < original->inline_count; i++)
        *ARENA_PUSH(&framer->arena, framer->inlines, framer->inline_count) = original->inlines[i];
    framer->inherited_count = original->inline_count;
    framer->is_copy = true;
    framer->version = original->version;
}

void avro_framer_forget_last(AvroFramer *framer)
{
    for (size_t part = 0; part < COUNT_OF(framer->caches); part++) {
        framer->caches[part].was_json = false;
        framer->caches[part].prefix.len = 0;
    }
}

/* Takes Confluent's prefix: 0 and a number, or 1 and a GUID. `frame->body` gets the rest. */
static bool take_prefix(Bytes bytes, size_t width, AvroFrame *frame)
{
    uint8_t magic = take_byte(&bytes);
    size_t len = magic == 0 ? width : GUID_BYTES;
    if (magic > 1 || bytes.len < len)
        return false;
    frame->frame_kind = magic == 0 ? FRAME_NUMBER : FRAME_GUID;
    frame->id = take_bytes(&bytes, len);
    frame->body = bytes;
    return true;
}

static bool is_named(Header header, const char *name)
{
    return bytes_equal(header.name, bytes_str(name));
}

/* Reads one of Apicurio's headers. A globalId takes precedence over a contentId. */
static bool read_apicurio_header(Header header, AvroFrame *frame, bool *is_json, Error *err)
{
    bool global = is_named(header, "globalId");
    *is_json |= is_named(header, "encoding") && bytes_equal(header.value, bytes_str("JSON"));
    if (!global && (!is_named(header, "contentId") || frame->frame_kind == FRAME_GLOBAL_ID))
        return true;
    frame->frame_kind = global ? FRAME_GLOBAL_ID : FRAME_CONTENT_ID;
    frame->id = header.value;
    return header.value.len == 8 ||
           error_set(err, SQLSTATE_INVALID_BINARY, "Apicurio's %.*s header has %zu bytes, not 8",
                     BYTES_ARGS(header.name), header.value.len);
}

static bool read_headers(const Message *message, MessagePart part, AvroFrame *frame, Error *err)
{
    bool is_key = part == MESSAGE_KEY, is_json = false;
    Bytes apicurio = bytes_str(is_key ? "apicurio.key." : "apicurio.value.");
    const char *confluent = is_key ? "__key_schema_id" : "__value_schema_id";
    Header header;
    for (size_t i = 0; message_header_at(message, i, &header); i++) {
        if (bytes_starts_with(header.name, apicurio)) {
            take_bytes(&header.name, apicurio.len);
            if (!read_apicurio_header(header, frame, &is_json, err))
                return false;
        } else if (is_named(header, confluent)) {
            if (!take_prefix(header.value, 4, frame) || frame->body.len)
                return error_set(err, SQLSTATE_INVALID_BINARY,
                                 "header %s is neither a schema id nor a GUID", confluent);
        } else if (!is_key && is_named(header, AVRO_SCHEMA_HEADER)) {
            frame->frame_kind = FRAME_INLINE;
            frame->id = header.value;
        }
    }
    frame->body = is_key ? message->key : message->value;
    if (is_json) {
        error_fill(err, SQLSTATE_FEATURE_NOT_SUPPORTED, "Avro's JSON encoding is not supported");
        error_hint(err, "Leave the converter's apicurio.registry.avro.encoding at BINARY.");
    }
    return !is_json;
}

/* No registry gives out the id 0, so four zeros are the first half of an id of eight bytes. */
static bool read_payload(const AvroFramer *framer, AvroFrame *frame, Error *err)
{
    Bytes bytes = frame->body;
    size_t width = framer->registry ? registry_id_bytes(framer->registry) : 0;
    if (width == 0)
        width = bytes.len > 8 && bytes_starts_with(bytes, bytes_of("\0\0\0\0\0", 5)) ? 8 : 4;
    frame->in_payload = true;
    return take_prefix(bytes, width, frame) ||
           error_set(err, SQLSTATE_INVALID_BINARY,
                     "it begins like Avro, but ends within the schema's id");
}

static SchemaId format_id(SchemaIdKind kind, Bytes bytes)
{
    SchemaId id = { .kind = kind };
    uint64_t number = 0;
    char *at = id.text;
    for (size_t i = 0; i < bytes.len; i++) {
        number = number << 8 | bytes.data[i];
        bool ends_group = i == 3 || i == 5 || i == 7 || i == 9;
        at += snprintf(at, sizeof "ff-", "%02x%s", bytes.data[i], ends_group ? "-" : "");
    }
    if (kind != SCHEMA_ID_GUID)
        snprintf(id.text, sizeof id.text, "%" PRIu64, number);
    return id;
}

typedef struct SchemaCandidate {
    SchemaId id;
    RegistryAnswer answer;
    const AvroSchema *schema;
    bool fits;
    Error error;
} SchemaCandidate;

static void try_candidate(Registry *registry, const AvroFrame *frame, SchemaCandidate *candidate)
{
    Error *err = &candidate->error;
    candidate->answer = registry_find(registry, &candidate->id, &candidate->schema, err);
    if (candidate->answer != REGISTRY_FOUND)
        return;
    assert(candidate->schema);
    AvroIn in = avro_in(frame->body);
    avro_skip_value(&in, candidate->schema->root);
    candidate->fits = avro_finish(&in, err);
    if (candidate->fits)
        return;
    error_context(err, "%s %s", schema_id_kind_name(candidate->id.kind), candidate->id.text);
    error_hint(err,
               "Unless the message is damaged, this is not its writer's schema. Check "
               "kafka.schema_registry%s.",
               frame->frame_kind == FRAME_NUMBER ? ", registry.id_kind and registry.id_bytes" : "");
}

/* Whether every datum means the same under both types, as with the keys of two tables. */
static bool are_equivalent(const AvroType *a, const AvroType *b)
{
    if (a->kind != b->kind || a->count != b->count)
        return false;
    if (a->kind < AVRO_KIND_ARRAY)
        return json_equal(a->properties, b->properties);
    for (size_t i = 0; i < a->count; i++) {
        const AvroMember *left = &a->members[i], *right = &b->members[i];
        if ((left->name && strcmp(left->name, right->name) != 0) ||
            !are_equivalent(left->type, right->type))
            return false;
    }
    return true;
}

static void refuse_ambiguous_id(const SchemaCandidate pair[2], Error *err)
{
    error_fill(err, SQLSTATE_CONFIG_FILE_ERROR,
               "id %s names two schemas that the datum fits, as a contentId and as a globalId",
               pair->id.text);
    error_hint(err, "Set registry.id_kind to \"global\" or \"content\", as the converter's "
                    "apicurio.registry.use-id is. Its default is global in Apicurio 2, and content "
                    "in Apicurio 3 and for Confluent's converter.");
}

/* Ranks the failures, to choose one to report. An outage is first, since a retry may succeed. */
static int failure_rank(const SchemaCandidate *candidate)
{
    static const int ranks[] = { [REGISTRY_UNCONFIRMED] = 0,
                                 [REGISTRY_REFUSED] = 1,
                                 [REGISTRY_FOUND] = 2,
                                 [REGISTRY_UNAVAILABLE] = 3 };
    return ranks[candidate->answer];
}

static const AvroSchema *choose_candidate(AvroFramer *framer, SchemaCandidate pair[2], Error *err)
{
    for (size_t i = 0; i < 2; i++) {
        if (pair[i].fits && framer->has_kind && framer->kind == pair[i].id.kind)
            return pair[i].schema;
    }
    if (pair[0].fits && pair[1].fits) {
        if (are_equivalent(pair[0].schema->root, pair[1].schema->root))
            return pair[0].schema;
        refuse_ambiguous_id(pair, err);
        return NULL;
    }
    SchemaCandidate *best = &pair[pair[1].fits], *other = &pair[!pair[1].fits];
    if (best->fits && other->answer != REGISTRY_UNAVAILABLE) {
        framer->has_kind = true;
        framer->kind = best->id.kind;
        if (!other->schema)
            registry_note_absent(framer->registry, &other->id);
        return best->schema;
    }
    error_move(err, &pair[failure_rank(&pair[1]) > failure_rank(&pair[0])].error);
    return NULL;
}

static const AvroSchema *resolve(AvroFramer *framer, const AvroFrame *frame, Error *err)
{
    static const SchemaIdKind stated[] = { [FRAME_GUID] = SCHEMA_ID_GUID,
                                           [FRAME_GLOBAL_ID] = SCHEMA_ID_GLOBAL,
                                           [FRAME_CONTENT_ID] = SCHEMA_ID_CONTENT };
    if (!framer->registry) {
        error_fill(err, SQLSTATE_DATA_EXCEPTION,
                   "the message looks like Avro, but no schema registry is set");
        error_hint(err, "Set kafka.schema_registry in the worker file.");
        return NULL;
    }
    if (framer->is_copy) {
        framer->version++;
        error_fill(err, SQLSTATE_SCHEMA_PENDING, "the schema has not been looked up yet");
        return NULL;
    }
    SchemaIdKind kinds[2] = { stated[frame->frame_kind] };
    size_t count = frame->frame_kind == FRAME_NUMBER
                       ? registry_id_kinds(framer->registry, frame->id.len, kinds)
                       : 1;
    SchemaCandidate candidates[2] = { 0 };
    for (size_t i = 0; i < count; i++) {
        SchemaId *id = &candidates[i].id;
        *id = format_id(kinds[i], frame->id);
        if (id->kind == SCHEMA_ID_CONFLUENT && frame->topic && *frame->topic)
            snprintf(id->subject, sizeof id->subject, "%s-%s", frame->topic,
                     frame->part == MESSAGE_KEY ? "key" : "value");
        try_candidate(framer->registry, frame, &candidates[i]);
    }
    const AvroSchema *schema = candidates->fits ? candidates->schema : NULL;
    if (count == 2)
        schema = choose_candidate(framer, candidates, err);
    else if (!schema)
        error_move(err, &candidates->error);
    error_clear(&candidates[0].error);
    error_clear(&candidates[1].error);
    return schema;
}

static const AvroSchema *find_registered(AvroFramer *framer, FrameCache *cache,
                                         const AvroFrame *frame, Error *err)
{
    for (size_t i = 0; i < MIN(cache->known_count, MAX_KNOWN_SCHEMAS); i++) {
        const KnownSchema *known = &cache->known[i];
        if (known->frame_kind == frame->frame_kind &&
            bytes_equal(bytes_of(known->id, known->id_len), frame->id))
            return known->schema;
    }
    const AvroSchema *schema = resolve(framer, frame, err);
    if (schema) {
        KnownSchema *known = &cache->known[cache->known_count++ % MAX_KNOWN_SCHEMAS];
        *known = (KnownSchema){ .frame_kind = frame->frame_kind,
                                .id_len = frame->id.len,
                                .schema = schema };
        memcpy(known->id, frame->id.data, frame->id.len);
        framer->version++;
    }
    return schema;
}

static const AvroSchema *find_inline(AvroFramer *framer, Bytes text, Error *err)
{
    for (size_t i = framer->inline_count; i-- > 0;) {
        if (bytes_equal(framer->inlines[i].text, text))
            return framer->inlines[i].schema;
    }
    if (framer->inline_count == MAX_INLINE_SCHEMAS) {
        error_fill(err, SQLSTATE_LIMIT_EXCEEDED, "more than %d schemas have come in headers",
                   MAX_INLINE_SCHEMAS);
        return NULL;
    }
    AvroSchema *schema = avro_schema_parse(text, err);
    if (schema)
        *ARENA_PUSH(&framer->arena, framer->inlines, framer->inline_count) =
            (InlineSchema){ arena_copy(&framer->arena, text), schema };
    framer->version += schema != NULL;
    return schema;
}

static bool unframe(AvroFramer *framer, const Message *message, MessagePart part, AvroDatum *out,
                    Error *err)
{
    FrameCache *cache = &framer->caches[part];
    Bytes bytes = out->body;
    AvroFrame frame = { .part = part, .topic = framer->topic ? framer->topic : message->topic };
    cache->was_json = false;
    cache->prefix.len = 0;
    if (!read_headers(message, part, &frame, err))
        return false;
    if (frame.frame_kind == FRAME_NONE && bytes.data[0] > 1) {
        cache->was_json = true;
        return unsupported_format_check_framing(bytes, err);
    }
    if (frame.frame_kind == FRAME_NONE && !read_payload(framer, &frame, err))
        return false;
    out->body = frame.body;
    out->schema = frame.frame_kind == FRAME_INLINE ? find_inline(framer, frame.id, err)
                                                   : find_registered(framer, cache, &frame, err);
    if (out->schema && frame.in_payload) {
        buf_put(&cache->prefix, bytes.data, bytes.len - frame.body.len);
        cache->prefix_schema = out->schema;
    }
    return out->schema != NULL;
}

bool avro_unframe(AvroFramer *framer, const Message *message, MessagePart part, AvroDatum *out,
                  Error *err)
{
    const FrameCache *cache = &framer->caches[part];
    Bytes bytes = part == MESSAGE_KEY ? message->key : message->value;
    *out = (AvroDatum){ .body = bytes };
    if (bytes.len == 0 ||
        (cache->was_json && bytes.len > 2 && bytes.data[0] == '{' && bytes.data[1] == '"'))
        return true;
    if (cache->prefix.len == 0 || !bytes_starts_with(bytes, buf_bytes(&cache->prefix)))
        return unframe(framer, message, part, out, err);
    take_bytes(&out->body, cache->prefix.len);
    out->schema = cache->prefix_schema;
    return true;
}

bool avro_unframe_uncached(AvroFramer *framer, const Message *message, MessagePart part,
                           AvroDatum *out, Error *err)
{
    FrameCache *cache = &framer->caches[part];
    framer->version += cache->known_count > 0;
    cache->prefix.len = cache->known_count = 0;
    error_clear(err);
    return avro_unframe(framer, message, part, out, err);
}
