/* Reading a backup. */
#include "backup_topic.h"

typedef struct Check {
    const TopicFingerprint *fingerprint;
    bool fits;
} Check;

static bool check_witness(void *context, const Message *message, Error *err)
{
    (void)err;
    Check *check = context;
    check->fits &= record_fingerprint_of(message).hash ==
                   topic_fingerprint_get(check->fingerprint, (size_t)message->partition).hash;
    return true;
}

bool backup_fits(BackupClient *client, const BackupHead *head, bool *fits, bool *has_gap,
                 Error *err)
{
    const BackupPosition *position = &head->position;
    Watermarks watermarks = { 0 };
    Offsets from = { 0 }, until = { 0 };
    bool ok = blocking_reader_watermarks(client->reader, head->source_topic, &watermarks, err);
    Check check = { &position->fingerprint, offsets_reach(&watermarks.high, &position->offsets) };
    *has_gap = !offsets_reach(&position->offsets, &watermarks.low);
    for (size_t i = 0; check.fits && i < watermarks.low.count; i++) {
        int64_t offset = topic_fingerprint_get(&position->fingerprint, i).offset;
        bool is_kept = offset >= watermarks.low.next[i];
        offsets_set(&from, i, is_kept ? offset : 0);
        offsets_set(&until, i, is_kept ? offset + 1 : 0);
    }
    ok = ok && blocking_reader_read(client->reader, head->source_topic, &from, &until,
                                    check_witness, &check, err);
    *fits = check.fits;
    offsets_free(&from);
    offsets_free(&until);
    watermarks_free(&watermarks);
    return ok;
}

typedef struct Assembly {
    SubtreeVisitor *visit;
    void *context;
    Buf parts; /* those that have come in a row, from the first on */
    uint64_t part_count;
    uint8_t digest[DIGEST_SIZE];
} Assembly;

static void take_part(Assembly *assembly, Bytes key, Bytes value)
{
    Bytes digest = take_bytes(&key, DIGEST_SIZE);
    uint64_t number = take_varint(&key);
    bool is_next_part = number == assembly->part_count &&
                        bytes_equal(digest, bytes_of(assembly->digest, DIGEST_SIZE));
    if (!is_next_part)
        assembly->parts.len = assembly->part_count = 0;
    if ((is_next_part || number == 0) && value.len && digest.len == DIGEST_SIZE) {
        memcpy(assembly->digest, digest.data, DIGEST_SIZE);
        buf_put_bytes(&assembly->parts, value);
        assembly->part_count++;
    }
}

static bool has_parts(const Assembly *assembly, Bytes path, uint64_t count)
{
    uint8_t digest[DIGEST_SIZE];
    hash_digest(path, digest);
    return assembly->part_count == count && memcmp(digest, assembly->digest, DIGEST_SIZE) == 0;
}

/* An entry whose parts have been compacted away has a later version, so it counts as deleted. */
static bool take_record(void *context, const Message *message, Error *err)
{
    Assembly *assembly = context;
    Bytes key = message->key;
    uint8_t letter = take_byte(&key);
    if (letter == 'p')
        take_part(assembly, key, message->value);
    if (letter == 'p' || bytes_equal(message->key, bytes_str(BACKUP_HEAD_KEY)))
        return true;

    SubtreeEntry entry = { message->key, message->value, message->value.len > 0 };
    uint64_t part_count = take_varint(&entry.value);
    if (part_count) {
        entry.present = has_parts(assembly, entry.path, part_count);
        buf_put_bytes(&assembly->parts, entry.value);
        entry.value = buf_bytes(&assembly->parts);
    }
    assembly->parts.len = assembly->part_count = 0;
    return assembly->visit(assembly->context, &entry, err);
}

bool backup_read(BackupClient *client, const char *topic, const BackupHead *head,
                 SubtreeVisitor *visit, void *context, Error *err)
{
    Assembly assembly = { .visit = visit, .context = context };
    bool ok = blocking_reader_read(client->reader, topic, &head->watermarks.low,
                                   &head->watermarks.high, take_record, &assembly, err);
    buf_free(&assembly.parts);
    return ok;
}
