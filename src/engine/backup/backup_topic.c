/*
 * Names backup topics, encodes and reads their heads, and stores each source's backup state and
 * journals. The note "backup" and the maps under "journal/" are part of the stored format.
 */
#include "backup_topic.h"

#include <ctype.h>
#include <stdlib.h>

#include "engine/state/state_directory.h"
#include "freshet/kafka/tail.h"

enum { NAME_BYTES = 64 };

void backup_position_encode(const BackupPosition *position, Buf *out)
{
    buf_put_varint(out, position->series_id);
    offsets_encode(&position->offsets, out);
    topic_fingerprint_encode(&position->fingerprint, out);
}

void backup_position_decode(BackupPosition *position, Bytes *in)
{
    backup_position_free(position);
    position->series_id = take_varint(in);
    offsets_decode(&position->offsets, in);
    topic_fingerprint_decode(&position->fingerprint, in);
}

void backup_position_free(BackupPosition *position)
{
    offsets_free(&position->offsets);
    topic_fingerprint_free(&position->fingerprint);
}

/*
 * Kafka allows few characters in a topic's name, and treats "." and "_" as colliding. So other
 * characters are replaced, and a name that has been changed or shortened gets a hash to keep it
 * unique.
 */
const char *backup_topic_name(Arena *arena, const char *worker, const char *source)
{
    char *plain = arena_string(arena, bytes_of(source, MIN(strlen(source), NAME_BYTES)));
    for (char *at = plain; *at; at++) {
        if (!isascii(*at) || !isalnum(*at))
            *at = '_';
    }
    if (strcmp(plain, source) == 0)
        return arena_printf(arena, "%s-backup-%s", worker, source);
    return arena_printf(arena, "%s-backup-%s-%08x", worker, plain,
                        (uint32_t)hash_bytes(bytes_str(source), 0));
}

void backup_head_encode(const BackupHead *head, Buf *out)
{
    buf_put_varint(out, BACKUP_VERSION);
    backup_position_encode(&head->position, out);
    buf_put_sized(out, bytes_str(head->source_topic));
    buf_put_sized(out, bytes_str(head->prefix));
    buf_put_varint(out, head->entry_count);
    buf_put_bytes(out, head->record);
}

typedef struct LastRecord {
    Buf value; /* empty unless the record is a head */
    Buf whole_from;
    Buf layout;
} LastRecord;

static bool keep_last_record(void *context, const Message *message, Error *err)
{
    (void)err;
    LastRecord *last = context;
    last->value.len = last->whole_from.len = last->layout.len = 0;
    if (bytes_equal(message->key, bytes_str(BACKUP_HEAD_KEY)))
        buf_put_bytes(&last->value, message->value);
    Bytes header;
    if (message_header(message, BACKUP_WHOLE_HEADER, &header))
        buf_put_bytes(&last->whole_from, header);
    if (message_header(message, BACKUP_LAYOUT_HEADER, &header))
        buf_put_bytes(&last->layout, header);
    return true;
}

static bool decode_head(Bytes in, const char *topic, BackupHead *head, Error *err)
{
    in = arena_copy(&head->arena, in);
    uint64_t version = take_varint(&in);
    if (version > BACKUP_VERSION) {
        error_fill(err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                   "topic \"%s\" holds a backup of version %llu, and this program knows only %d",
                   topic, (unsigned long long)version, BACKUP_VERSION);
        error_hint(err, "Run the newer release, or delete the topic.");
        return false;
    }
    backup_position_decode(&head->position, &in);
    head->source_topic = arena_string(&head->arena, take_sized(&in));
    head->prefix = arena_string(&head->arena, take_sized(&in));
    head->entry_count = take_varint(&in);
    head->record = in;
    head->found = state_is_source_prefix(head->prefix);
    return true;
}

bool backup_head_read(BlockingReader *reader, const char *topic, BackupHead *head, Error *err)
{
    const Watermarks *watermarks = &head->watermarks;
    if (!blocking_reader_watermarks(reader, topic, &head->watermarks, err))
        return false;
    if (watermarks->high.count > 1) {
        error_fill(err, SQLSTATE_WRONG_STATE, "backup topic \"%s\" has more than one partition",
                   topic);
        error_hint(err, "Delete it, or create it with one partition and cleanup.policy=compact.");
        return false;
    }
    LastRecord last = { 0 };
    bool ok = tail_read(reader, topic, watermarks, keep_last_record, &last, err) &&
              (last.value.len == 0 || decode_head(buf_bytes(&last.value), topic, head, err));
    head->whole_from = strtoll(buf_str(&last.whole_from), NULL, 10);
    head->layout = mirror_layout_decode(&head->arena, buf_bytes(&last.layout));
    buf_free(&last.layout);
    buf_free(&last.value);
    buf_free(&last.whole_from);
    return ok;
}

void backup_head_free(BackupHead *head)
{
    backup_position_free(&head->position);
    watermarks_free(&head->watermarks);
    arena_free(&head->arena);
}

bool backup_state_load(Store *store, const char *prefix, BackupState *saved)
{
    Bytes in;
    if (!state_get_note(store, prefix, "backup", &in))
        return false;
    backup_position_decode(&saved->position, &in);
    saved->eligible = take_byte(&in);
    offsets_decode(&saved->base, &in);
    return saved->position.series_id != 0;
}

void backup_state_save(Store *store, const char *prefix, const BackupState *saved)
{
    Buf out = { 0 };
    backup_position_encode(&saved->position, &out);
    buf_put_byte(&out, saved->eligible);
    offsets_encode(&saved->base, &out);
    state_put_note(store, prefix, "backup", buf_bytes(&out));
    buf_free(&out);
}

void backup_state_free(BackupState *saved)
{
    backup_position_free(&saved->position);
    offsets_free(&saved->base);
}

Map *backup_journal(Store *store, const char *prefix, bool sealed)
{
    Buf name = { 0 };
    buf_printf(&name, STATE_NOT_BACKED_UP "%sjournal/%s", prefix, sealed ? "sealed" : "open");
    Map *journal = store_map(store, buf_str(&name));
    buf_free(&name);
    return journal;
}

void backup_drop_journals(Store *store, const char *prefix)
{
    Arena arena = { 0 };
    store_drop(store, arena_printf(&arena, STATE_NOT_BACKED_UP "%sjournal/", prefix));
    arena_free(&arena);
}
