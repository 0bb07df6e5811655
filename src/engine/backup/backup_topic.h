/*
 * A source's backup topic: one partition, compacted, written in Kafka transactions.
 *
 *   key                     value
 *   "head"                  version, lineage, offsets, witnesses, the source's topic, the state's
 *                           prefix, its count of entries, and the feed's record
 *   an entry's path         the count of parts before it, and the rest of the entry's value
 *   "p", digest, number     one part of a value too long for a record; the digest is the path's
 *
 * Numbers are varints, and texts have their length before them. Each round ends with the head, so
 * the topic holds a backup exactly if that is its last committed record.
 *
 * The head's header "freshet.whole.from" has, in decimal, the offset at which the last round that
 * sent every entry began. It is left out for 0. Nothing before that offset is needed.
 */
#pragma once

#include "freshet/base/hash.h"
#include "freshet/kafka/blocking_reader.h"
#include "freshet/kafka/producer.h"
#include "freshet/state/subtree.h"

enum { BACKUP_VERSION = 2, BACKUP_PART_BYTES = 256 << 10, BACKUP_PATH_BYTES = 512 << 10 };

#define BACKUP_HEAD_KEY "head"
#define BACKUP_WHOLE_HEADER "freshet.whole.from"

/* Which state this is. States of one lineage differ only in how far they have read. */
typedef struct BackupPosition {
    uint64_t lineage;
    Offsets offsets;
    TopicFingerprint fingerprint;
} BackupPosition;

void backup_position_encode(const BackupPosition *position, Buf *out);
void backup_position_decode(BackupPosition *position, Bytes *in);
void backup_position_free(BackupPosition *position);

typedef struct BackupHead {
    bool found;
    BackupPosition position;
    const char *source_topic;
    const char *prefix;
    uint64_t entry_count;
    Bytes record;
    int64_t whole_from;
    Watermarks watermarks; /* of the backup topic, when the head was read */
    Arena arena;
} BackupHead;

const char *backup_topic_name(Arena *arena, const char *worker, const char *source);

/* Fails with SQLSTATE_FEATURE_NOT_SUPPORTED for a newer version. Call head_free either way. */
bool head_read(BlockingReader *reader, const char *topic, BackupHead *head, Error *err);
void head_encode(const BackupHead *head, Buf *out);
void head_free(BackupHead *head);

/* Whether Kafka has deleted records that the backup may need. */
static inline bool head_is_trimmed(const BackupHead *head)
{
    return offsets_get(&head->watermarks.low, 0) > head->whole_from;
}

/* What a feed's state says of its backup. It is stored among the feed's structures. */
typedef struct BackupState {
    BackupPosition position; /* at the last cut */
    bool eligible;           /* it may be backed up as it was then */
    Offsets base;            /* the journals hold every entry that has changed since here */
} BackupState;

bool backup_state_load(Store *store, const char *prefix, BackupState *saved);
void backup_state_save(Store *store, const char *prefix, const BackupState *saved);
void backup_state_free(BackupState *saved);

/* A feed's two journals: changes go to the open one, while a round may be sending the sealed. */
Map *backup_journal(Store *store, const char *prefix, bool sealed);
void backup_drop_journals(Store *store, const char *prefix);

/* What the backup's thread works with. */
typedef struct BackupClient {
    const Config *config;
    const atomic_bool *stop;
    BlockingReader *reader;
    Producer *producer; /* NULL until it is needed */
} BackupClient;

/* backup_check.c. Whether the source's topic has every event, and is set to keep them all. */
bool backup_is_needless(BackupClient *client, const char *source_topic, bool *is_needless,
                        Error *err);

/* Whether the topic still has all the records of a backup that was written to it. */
bool backup_is_kept(BackupClient *client, const char *topic, bool *is_kept, Error *err);

/* Fails if the topic's settings let Kafka delete rows. */
bool backup_check_policy(BackupClient *client, const char *topic, Error *err);

/* Gives the remedy to an error about corrupt records in the backup topic. */
void backup_advise(const char *topic, Error *err);

/* backup_write.c. Makes the topic equal to the state under the prefix, in a checkpoint's copy. */
bool backup_write(BackupClient *client, const char *topic, const char *source_topic, Subtree *state,
                  const BackupState *saved, Error *err);

/* backup_read.c. Whether the source's topic is the one that the head's state was read from. */
bool backup_fits(BackupClient *client, const BackupHead *head, bool *fits, bool *has_gap,
                 Error *err);

/* Gives every entry, later versions after earlier ones. */
bool backup_read(BackupClient *client, const char *topic, const BackupHead *head,
                 SubtreeVisitor *visit, void *context, Error *err);
