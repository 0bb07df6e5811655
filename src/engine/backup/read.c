/* Checks that a backup was made from the source's present topic, and reads the backup's entries. */
#include "backup_topic.h"

typedef struct FingerprintCheck {
    const TopicFingerprint *fingerprint;
    bool matches;
} FingerprintCheck;

static bool check_fingerprint(void *context, const Message *message, Error *err)
{
    (void)err;
    FingerprintCheck *check = context;
    check->matches &= record_fingerprint_of(message).hash ==
                      topic_fingerprint_get(check->fingerprint, (size_t)message->partition).hash;
    return true;
}

bool backup_matches_topic(BackupClient *client, const BackupHead *head, bool *matches,
                          bool *has_gap, Error *err)
{
    const BackupPosition *position = &head->position;
    Watermarks watermarks = { 0 };
    Offsets from = { 0 }, until = { 0 };
    PartitionMap partitions;
    bool is_intact = partition_map_parse(head->source_topic, &partitions);
    bool ok = blocking_reader_mapped_watermarks(client->reader, &partitions, &position->offsets,
                                                &watermarks, err);
    FingerprintCheck check = { &position->fingerprint,
                               is_intact && offsets_reach(&watermarks.high, &position->offsets) };
    *has_gap = !offsets_reach(&position->offsets, &watermarks.low);
    for (size_t i = 0; check.matches && i < watermarks.low.count; i++) {
        int64_t offset = topic_fingerprint_get(&position->fingerprint, i).offset;
        bool is_kept = offset >= watermarks.low.next[i];
        offsets_set(&from, i, is_kept ? offset : 0);
        offsets_set(&until, i, is_kept ? offset + 1 : 0);
    }
    ok = ok && blocking_reader_read_mapped(client->reader, &partitions, &from, &until,
                                           check_fingerprint, &check, err);
    *matches = check.matches;
    partition_map_free(&partitions);
    offsets_free(&from);
    offsets_free(&until);
    watermarks_free(&watermarks);
    return ok;
}

/* Puts together the values that were split into parts. */
typedef struct EntryAssembler {
    SubtreeVisitor *visit;
    void *context;
    Buf parts; /* the consecutive parts of one value that have been read so far */
    uint64_t part_count;
    uint8_t digest[DIGEST_SIZE];
} EntryAssembler;

static void take_part(EntryAssembler *assembler, Bytes key, Bytes value)
{
    Bytes digest = take_bytes(&key, DIGEST_SIZE);
    uint64_t number = take_varint(&key);
    bool is_next_part = number == assembler->part_count &&
                        bytes_equal(digest, bytes_of(assembler->digest, DIGEST_SIZE));
    if (!is_next_part)
        assembler->parts.len = assembler->part_count = 0;
    if ((is_next_part || number == 0) && value.len && digest.len == DIGEST_SIZE) {
        memcpy(assembler->digest, digest.data, DIGEST_SIZE);
        buf_put_bytes(&assembler->parts, value);
        assembler->part_count++;
    }
}

static bool has_parts(const EntryAssembler *assembler, Bytes path, uint64_t count)
{
    uint8_t digest[DIGEST_SIZE];
    hash_digest(path, digest);
    return assembler->part_count == count && memcmp(digest, assembler->digest, DIGEST_SIZE) == 0;
}

/*
 * If compaction has removed some of an entry's parts, a later version of the entry follows. So this
 * version is passed on as deleted.
 */
static bool take_record(void *context, const Message *message, Error *err)
{
    EntryAssembler *assembler = context;
    Bytes key = message->key;
    uint8_t first_byte = take_byte(&key);
    if (first_byte == 'p')
        take_part(assembler, key, message->value);
    if (first_byte == 'p' || bytes_equal(message->key, bytes_str(BACKUP_HEAD_KEY)))
        return true;

    SubtreeEntry entry = { message->key, message->value, message->value.len > 0 };
    uint64_t part_count = take_varint(&entry.value);
    if (part_count) {
        entry.present = has_parts(assembler, entry.path, part_count);
        buf_put_bytes(&assembler->parts, entry.value);
        entry.value = buf_bytes(&assembler->parts);
    }
    assembler->parts.len = assembler->part_count = 0;
    return assembler->visit(assembler->context, &entry, err);
}

bool backup_read(BackupClient *client, const char *topic, const BackupHead *head,
                 SubtreeVisitor *visit, void *context, Error *err)
{
    EntryAssembler assembler = { .visit = visit, .context = context };
    bool ok = blocking_reader_read(client->reader, topic, &head->watermarks.low,
                                   &head->watermarks.high, take_record, &assembler, err);
    buf_free(&assembler.parts);
    return ok;
}
