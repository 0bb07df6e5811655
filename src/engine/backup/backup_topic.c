/* The backup's names, heads and markers. */
#include "backup_topic.h"

#include <ctype.h>
#include <stdlib.h>

#include "engine/state/state_directory.h"
#include "freshet/kafka/tail.h"

enum { NAME_BYTES = 64 };

void standing_encode(const Standing *standing, Buf *out)
{
    buf_put_varint(out, standing->lineage);
    offsets_encode(&standing->offsets, out);
    witnesses_encode(&standing->witnesses, out);
}

void standing_decode(Standing *standing, Bytes *in)
{
    standing_free(standing);
    standing->lineage = take_varint(in);
    offsets_decode(&standing->offsets, in);
    witnesses_decode(&standing->witnesses, in);
}

void standing_free(Standing *standing)
{
    offsets_free(&standing->offsets);
    witnesses_free(&standing->witnesses);
}

/* Kafka takes few characters, and "." for "_". A name that has to change gets a hash. */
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

void head_encode(const Head *head, Buf *out)
{
    buf_put_varint(out, BACKUP_VERSION);
    standing_encode(&head->standing, out);
    buf_put_sized(out, bytes_str(head->source_topic));
    buf_put_sized(out, bytes_str(head->prefix));
    buf_put_varint(out, head->entry_count);
    buf_put_bytes(out, head->record);
}

typedef struct Last {
    Buf value; /* empty unless the record is a head */
    Buf whole_from;
} Last;

static bool note_last(void *context, const Message *message, Error *err)
{
    (void)err;
    Last *last = context;
    last->value.len = last->whole_from.len = 0;
    if (bytes_equal(message->key, bytes_str(BACKUP_HEAD_KEY)))
        buf_put_bytes(&last->value, message->value);
    Bytes header;
    if (message_header(message, BACKUP_WHOLE_HEADER, &header))
        buf_put_bytes(&last->whole_from, header);
    return true;
}

static bool decode_head(Bytes in, const char *topic, Head *head, Error *err)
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
    standing_decode(&head->standing, &in);
    head->source_topic = arena_string(&head->arena, take_sized(&in));
    head->prefix = arena_string(&head->arena, take_sized(&in));
    head->entry_count = take_varint(&in);
    head->record = in;
    head->found = ledger_is_source_prefix(head->prefix);
    return true;
}

bool head_read(Browser *browser, const char *topic, Head *head, Error *err)
{
    const Extent *extent = &head->extent;
    if (!browser_measure(browser, topic, &head->extent, err))
        return false;
    if (extent->high.count > 1) {
        error_fill(err, SQLSTATE_WRONG_STATE, "backup topic \"%s\" has more than one partition",
                   topic);
        error_hint(err, "Delete it, or create it with one partition and cleanup.policy=compact.");
        return false;
    }
    Last last = { 0 };
    bool ok = tail_read(browser, topic, extent, note_last, &last, err) &&
              (last.value.len == 0 || decode_head(buf_bytes(&last.value), topic, head, err));
    head->whole_from = strtoll(buf_str(&last.whole_from), NULL, 10);
    buf_free(&last.value);
    buf_free(&last.whole_from);
    return ok;
}

void head_free(Head *head)
{
    standing_free(&head->standing);
    extent_free(&head->extent);
    arena_free(&head->arena);
}

bool marker_load(Store *store, const char *prefix, Marker *marker)
{
    Bytes in;
    if (!ledger_get_note(store, prefix, "backup", &in))
        return false;
    standing_decode(&marker->standing, &in);
    marker->eligible = take_byte(&in);
    offsets_decode(&marker->base, &in);
    return marker->standing.lineage != 0;
}

void marker_save(Store *store, const char *prefix, const Marker *marker)
{
    Buf out = { 0 };
    standing_encode(&marker->standing, &out);
    buf_put_byte(&out, marker->eligible);
    offsets_encode(&marker->base, &out);
    ledger_put_note(store, prefix, "backup", buf_bytes(&out));
    buf_free(&out);
}

void marker_free(Marker *marker)
{
    standing_free(&marker->standing);
    offsets_free(&marker->base);
}

Map *backup_journal(Store *store, const char *prefix, bool sealed)
{
    Buf name = { 0 };
    buf_printf(&name, LEDGER_ASIDE "%sjournal/%s", prefix, sealed ? "sealed" : "open");
    Map *journal = store_map(store, buf_str(&name));
    buf_free(&name);
    return journal;
}

void backup_drop_journals(Store *store, const char *prefix)
{
    Arena arena = { 0 };
    store_drop(store, arena_printf(&arena, LEDGER_ASIDE "%sjournal/", prefix));
    arena_free(&arena);
}
