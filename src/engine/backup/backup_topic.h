/*
 * The format of a source's backup topic, and the functions that check, write and read it. The topic
 * has one partition, is compacted, and is written in Kafka transactions.
 *
 *   key                     value
 *   "head"                  the version, the series id, the offsets, the topic fingerprint, the
 *                           text of the source's PartitionMap, the state's prefix, its number of
 *                           entries, and the source's record from the state directory
 *   an entry's path         the number of parts that came before, and the rest of the entry's value
 *   "p", digest, number     one part of a value too long for a record; the digest is the path's
 *
 * Numbers are varints, and each text has its length before it. Every round ends by writing the
 * head. So the topic holds a complete backup if, and only if, its last committed record is the
 * head.
 *
 * The head's header "freshet.whole.from" has, in decimal, the offset at which the last round that
 * sent every entry began. It is left out if that is 0. No record before that offset is needed.
 * Its header "freshet.layout" has the mirror's layout note. Older backups lack it.
 */
#pragma once

#include "engine/state/mirror_layout.h"
#include "freshet/base/hash.h"
#include "freshet/kafka/blocking_reader.h"
#include "freshet/kafka/producer.h"
#include "freshet/state/subtree.h"

enum { BACKUP_VERSION = 4, BACKUP_PART_BYTES = 256 << 10, BACKUP_PATH_BYTES = 512 << 10 };

#define BACKUP_HEAD_KEY "head"
#define BACKUP_WHOLE_HEADER "freshet.whole.from"
#define BACKUP_LAYOUT_HEADER "freshet.layout"

/*
 * Identifies a state of a source. A *series* is the states that follow from each other by reading
 * the topic, so two states with the same `series_id` differ only in how far they have read.
 */
typedef struct BackupPosition {
    uint64_t series_id;
    Offsets offsets;
    TopicFingerprint fingerprint;
} BackupPosition;

void backup_position_encode(const BackupPosition *position, Buf *out);
void backup_position_decode(BackupPosition *position, Bytes *in);
void backup_position_free(BackupPosition *position);

/* The record that ends a backup, and describes it. */
typedef struct BackupHead {
    bool found;
    BackupPosition position;
    const char *source_topic;
    const char *prefix;
    uint64_t entry_count;
    Bytes record;
    MirrorLayout layout;   /* it has no columns if the head lacks the header */
    int64_t whole_from;    /* the value of BACKUP_WHOLE_HEADER */
    Watermarks watermarks; /* of the backup topic, when the head was read */
    Arena arena;
} BackupHead;

const char *backup_topic_name(Arena *arena, const char *worker, const char *source);

/*
 * Reads the topic's last record, and sets `found` if that is a head. Fails with
 * SQLSTATE_FEATURE_NOT_SUPPORTED for a newer version. Call backup_head_free either way.
 */
bool backup_head_read(BlockingReader *reader, const char *topic, BackupHead *head, Error *err);
void backup_head_encode(const BackupHead *head, Buf *out);
void backup_head_free(BackupHead *head);

/* Whether Kafka has deleted records that the backup may need. */
static inline bool backup_head_is_trimmed(const BackupHead *head)
{
    return offsets_get(&head->watermarks.low, 0) > head->whole_from;
}

/* What a source remembers about its backup. It is stored as a note in the source's state. */
typedef struct BackupState {
    BackupPosition position; /* at the start of the last checkpoint */
    bool eligible;           /* the state was fit to be backed up at that time */
    /* the journals list every entry that has changed since these offsets */
    Offsets base;
} BackupState;

bool backup_state_load(Store *store, const char *prefix, BackupState *saved);
void backup_state_save(Store *store, const char *prefix, const BackupState *saved);
void backup_state_free(BackupState *saved);

/*
 * One of a source's two journals. New changes are noted in the open one, while a round may be
 * sending the sealed one.
 */
Map *backup_journal(Store *store, const char *prefix, bool sealed);
void backup_drop_journals(Store *store, const char *prefix);

/* The Kafka clients of the thread that backs up, or of the one that restores. */
typedef struct BackupClient {
    const Config *config;
    const atomic_bool *stop;
    BlockingReader *reader;
    Producer *producer; /* NULL until it is needed */
} BackupClient;

/*
 * These four are in check.c. A backup is unnecessary if the source's topic has every event, and is
 * set to keep them all.
 */
bool backup_is_unnecessary(BackupClient *client, const char *source_topic, bool *is_unnecessary,
                           Error *err);

/* Whether the topic still has all the records of a backup that was written to it. */
bool backup_is_intact(BackupClient *client, const char *topic, bool *is_intact, Error *err);

/* Fails if the backup topic's settings let Kafka delete records that are still needed. */
bool backup_check_policy(BackupClient *client, const char *topic, Error *err);

/* If the error is about corrupt records in the backup topic, adds a hint on what to do. */
void backup_add_hint(const char *topic, Error *err);

/* In write.c. Makes the backup topic equal to `state`, which is in a copy of a checkpoint. */
bool backup_write(BackupClient *client, const char *topic, const char *source_topic, Subtree *state,
                  const BackupState *saved, Error *err);

/*
 * These two are in read.c. Sets `matches` if the source's topic is the one that the backup was made
 * from, and `has_gap` if Kafka has deleted events that follow the backup.
 */
bool backup_matches_topic(BackupClient *client, const BackupHead *head, bool *matches,
                          bool *has_gap, Error *err);

/*
 * Calls `visit` for every entry of the backup. An entry may come several times, the newest version
 * last.
 */
bool backup_read(BackupClient *client, const char *topic, const BackupHead *head,
                 SubtreeVisitor *visit, void *context, Error *err);
