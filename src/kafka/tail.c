/* Transaction markers and aborted records take up offsets too, so it looks ever further back. */
#include "freshet/kafka/tail.h"

enum { FIRST_STRETCH = 16, GROWTH = 16 };

typedef struct Tail {
    MessageVisitor *visit;
    void *context;
    bool found;
} Tail;

static bool pass_on(void *context, const Message *message, Error *err)
{
    Tail *tail = context;
    tail->found = true;
    return tail->visit(tail->context, message, err);
}

static bool read_partition(Browser *browser, const char *topic, const Extent *extent,
                           size_t partition, Tail *tail, Error *err)
{
    Offsets from = { 0 }, until = { 0 };
    bool ok = true;
    int64_t first = extent->low.next[partition], end = extent->high.next[partition];
    for (int64_t length = FIRST_STRETCH; ok && !tail->found && end > first; length *= GROWTH) {
        offsets_set(&until, partition, end);
        end = MAX(first, end - length);
        offsets_set(&from, partition, end);
        ok = browser_read(browser, topic, &from, &until, pass_on, tail, err);
    }
    offsets_free(&from);
    offsets_free(&until);
    return ok;
}

bool tail_read(Browser *browser, const char *topic, const Extent *extent, MessageVisitor *visit,
               void *context, Error *err)
{
    bool ok = true;
    for (size_t i = 0; ok && i < extent->high.count; i++)
        ok = read_partition(browser, topic, extent, i,
                            &(Tail){ .visit = visit, .context = context }, err);
    return ok;
}
