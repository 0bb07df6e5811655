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

bool tail_read(Browser *browser, const char *topic, const Extent *extent, MessageVisitor *visit,
               void *context, Error *err)
{
    bool ok = true;
    int64_t first = offsets_get(&extent->low, 0), until = offsets_get(&extent->high, 0);
    Tail tail = { .visit = visit, .context = context };
    for (int64_t length = FIRST_STRETCH; ok && !tail.found && until > first; length *= GROWTH) {
        int64_t from = MAX(first, until - length);
        ok = browser_read(browser, topic, &(Offsets){ &from, 1 }, &(Offsets){ &until, 1 }, pass_on,
                          &tail, err);
        until = from;
    }
    return ok;
}
