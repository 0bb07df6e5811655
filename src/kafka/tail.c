/*
 * Reads ever longer ranges at the end of each partition until it finds a message, since transaction
 * markers and aborted records take up offsets too.
 */
#include "freshet/kafka/tail.h"

enum { FIRST_LENGTH = 16, GROWTH = 16 };

typedef struct TailSearch {
    MessageVisitor *visitor;
    void *context;
    bool found;
} TailSearch;

static bool pass_on(void *context, const Message *message, Error *err)
{
    TailSearch *search = context;
    search->found = true;
    return search->visitor(search->context, message, err);
}

static bool read_partition(BlockingReader *reader, const char *topic, const Watermarks *watermarks,
                           size_t partition, TailSearch *search, Error *err)
{
    Offsets from = { 0 }, until = { 0 };
    bool ok = true;
    int64_t first = watermarks->low.next[partition], end = watermarks->high.next[partition];
    for (int64_t length = FIRST_LENGTH; ok && !search->found && end > first; length *= GROWTH) {
        offsets_set(&until, partition, end);
        end = MAX(first, end - length);
        offsets_set(&from, partition, end);
        ok = blocking_reader_read(reader, topic, &from, &until, pass_on, search, err);
    }
    offsets_free(&from);
    offsets_free(&until);
    return ok;
}

bool tail_read(BlockingReader *reader, const char *topic, const Watermarks *watermarks,
               MessageVisitor *visitor, void *context, Error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < watermarks->high.count; i++)
        ok = read_partition(reader, topic, watermarks, i,
                            &(TailSearch){ .visitor = visitor, .context = context }, err);
    return ok;
}
