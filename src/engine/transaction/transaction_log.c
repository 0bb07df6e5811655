/* A queue, with an index whose chains run from newer to older, so that forgetting costs nothing. */
#include "transaction_log.h"

#include "freshet/base/clock.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"

enum { MOST_TRANSACTIONS = 256 * 1024, SLOT_COUNT = 64 * 1024 };

void settling_note(Settling *settling, const Offsets *read)
{
    if (settling->settled_ms < settling->asked_ms && offsets_reach(read, &settling->end))
        settling->settled_ms = settling->asked_ms;
}

void settling_survey(Settling *settling, const Survey *survey, const Offsets *read)
{
    if (survey->state == TOPIC_UNREACHABLE || settling->settled_ms < settling->asked_ms)
        return;
    offsets_copy(&settling->end, &survey->high);
    settling->asked_ms = survey->asked_ms;
    settling_note(settling, read);
}

void chronicle_open(Chronicle *chronicle, const char *topic, Reader *reader, size_t index)
{
    *chronicle = (Chronicle){ .topic = topic,
                              .reader = reader,
                              .index = index,
                              .base = 1,
                              .first = 1,
                              .end = 1,
                              .slots = MEM_NEW(uint64_t, SLOT_COUNT) };
}

static Transaction *entry(const Chronicle *chronicle, uint64_t number)
{
    return &chronicle->list[number - chronicle->base];
}

static void forget_before(Chronicle *chronicle, uint64_t number)
{
    for (; chronicle->first < number; chronicle->first++) {
        free(entry(chronicle, chronicle->first)->id);
        free(entry(chronicle, chronicle->first)->dues);
    }
    size_t count = chronicle->end - chronicle->first;
    if (chronicle->first - chronicle->base <= count)
        return;
    Transaction *kept = NULL;
    for (size_t i = 0; i < count;) {
        Transaction next = *entry(chronicle, chronicle->first + i);
        *MEM_PUSH(kept, i) = next;
    }
    free(chronicle->list);
    chronicle->list = kept;
    chronicle->base = chronicle->first;
}

void chronicle_close(Chronicle *chronicle)
{
    forget_before(chronicle, chronicle->end);
    free(chronicle->list);
    free(chronicle->slots);
    offsets_free(&chronicle->start);
    offsets_free(&chronicle->offsets);
    offsets_free(&chronicle->settling.end);
    error_clear(&chronicle->trouble);
    error_clear(&chronicle->denial);
}

static void set_reading(Chronicle *chronicle, bool reading)
{
    if (reading != chronicle->reading)
        reader_read(chronicle->reader, chronicle->index, ++chronicle->epoch,
                    reading ? &chronicle->offsets : NULL, NULL, &(Witnesses){ 0 });
    chronicle->reading = reading;
}

static void start(Chronicle *chronicle, const Survey *survey, const Offsets *wanted)
{
    const Offsets *near =
        wanted->count && offsets_reach(&survey->high, wanted) ? wanted : &survey->high;
    for (size_t i = 0; i < survey->high.count; i++)
        offsets_set(
            &chronicle->start, i,
            MAX(offsets_get(near, i) - 2 * (int64_t)CHRONICLE_LOOK_BACK, survey->low.next[i]));
    offsets_copy(&chronicle->offsets, &chronicle->start);
    if (survey->high.count > 1)
        log_write(LOG_WARNING,
                  "transaction topic \"%s\" has several partitions, so half a transaction may show "
                  "after a connector has crashed",
                  chronicle->topic);
}

bool chronicle_take_survey(Chronicle *chronicle, Survey *survey, const Offsets *wanted)
{
    Offsets *offsets = &chronicle->offsets;
    bool is_lost = offsets->count && survey->state != TOPIC_UNREACHABLE &&
                   !(offsets_reach(&survey->high, offsets) && offsets_reach(offsets, &survey->low));
    if (is_lost) {
        log_write(
            LOG_WARNING,
            "transaction topic \"%s\" has lost records that were not read; going on from its end",
            chronicle->topic);
        set_reading(chronicle, false);
        forget_before(chronicle, chronicle->end);
        chronicle->begun_count = offsets->count = chronicle->start.count = 0;
        chronicle->settling.asked_ms = chronicle->settling.settled_ms = 0;
    }
    if (survey->state == TOPIC_PRESENT && offsets->count == 0)
        start(chronicle, survey,
              is_lost                          ? &survey->high
              : chronicle->settling.settled_ms ? &survey->low
                                               : wanted);
    if (survey->state == TOPIC_PRESENT && survey->high.count > offsets->count) {
        offsets_set(offsets, survey->high.count - 1, 0);
        set_reading(chronicle, false);
    }
    settling_survey(&chronicle->settling, survey, offsets);
    error_move(&chronicle->trouble, &survey->error);
    return is_lost;
}

static uint64_t find_ended(const Chronicle *chronicle, uint64_t identity)
{
    uint64_t number = chronicle->slots[identity % SLOT_COUNT];
    while (number >= chronicle->first && entry(chronicle, number)->identity != identity)
        number = entry(chronicle, number)->same_slot;
    return number >= chronicle->first ? number : 0;
}

static size_t find_begun(const Chronicle *chronicle, uint64_t identity)
{
    size_t place = 0;
    while (place < chronicle->begun_count && chronicle->begun[place].identity != identity)
        place++;
    return place;
}

uint64_t chronicle_find(const Chronicle *chronicle, uint64_t identity)
{
    uint64_t number = find_ended(chronicle, identity);
    return !number && find_begun(chronicle, identity) < chronicle->begun_count ? chronicle->end
                                                                               : number;
}

/* Returns how many BEGINs there have been at that place, if any. */
static uint8_t remove_begun(Chronicle *chronicle, size_t place)
{
    if (place == chronicle->begun_count)
        return 0;
    Begun *begun = &chronicle->begun[place];
    uint8_t count = begun->count;
    memmove(begun, begun + 1, (--chronicle->begun_count - place) * sizeof *begun);
    return count;
}

static void note_begin(Chronicle *chronicle, const Bracket *bracket, int64_t now_ms)
{
    uint8_t earlier = remove_begun(chronicle, find_begun(chronicle, bracket->identity));
    if (chronicle->begun_count == CHRONICLE_OPEN)
        remove_begun(chronicle, 0);
    chronicle->begun[chronicle->begun_count++] = (Begun){ .identity = bracket->identity,
                                                          .count = earlier ? 2 : 1,
                                                          .ends_late = bracket->ends_late,
                                                          .previous = chronicle->end - 1,
                                                          .active_ms = now_ms };
}

void chronicle_note_events(Chronicle *chronicle, const Batch *batch)
{
    for (Begun *begun = chronicle->begun; begun < chronicle->begun + chronicle->begun_count;
         begun++) {
        for (size_t i = batch->count; begun->ends_late && i-- > 0;) {
            if (batch->events[i].transaction == begun->identity) {
                begun->active_ms = batch->received_ms;
                break;
            }
        }
    }
}

void chronicle_note_heartbeat(Chronicle *chronicle, Heard heard)
{
    chronicle->has_heartbeat = heard.ever;
    chronicle->heartbeat_ms = clock_steady_ms() - (clock_wall_ms() - heard.since_ms);
}

static void note_repeated_end(Transaction *transaction, const Bracket *bracket)
{
    transaction->ended_again = true;
    for (size_t i = 0; i < transaction->due_count; i++) {
        Due *due = &transaction->dues[i];
        due->recount = 0;
        for (size_t n = 0; n < bracket->share_count; n++) {
            if (bracket->shares[n].collection == due->collection)
                due->recount = bracket->shares[n].count;
        }
    }
}

static void note_end(Chronicle *chronicle, const Bracket *bracket, int64_t now_ms)
{
    uint8_t begin_count = remove_begun(chronicle, find_begun(chronicle, bracket->identity));
    uint64_t number = find_ended(chronicle, bracket->identity);
    if (number) {
        note_repeated_end(entry(chronicle, number), bracket);
        entry(chronicle, number)->read_ms = now_ms;
        return;
    }
    uint64_t *slot = &chronicle->slots[bracket->identity % SLOT_COUNT];
    size_t count = chronicle->end - chronicle->base;
    Transaction *transaction = MEM_PUSH(chronicle->list, count);
    *transaction = (Transaction){ .identity = bracket->identity,
                                  .same_slot = *slot,
                                  .id = mem_strdup(bracket->id),
                                  .offset = bracket->offset,
                                  .partition = bracket->partition,
                                  .begin_count = chronicle->offsets.count > 1 ? 1 : begin_count,
                                  .time_ms = bracket->time_ms,
                                  .read_ms = now_ms };
    *slot = chronicle->end++;
    for (size_t i = 0; i < bracket->share_count; i++) {
        Share share = bracket->shares[i];
        *MEM_PUSH(transaction->dues, transaction->due_count) =
            (Due){ share.source, share.collection, share.count, share.count };
        chronicle->has_unread_tables |= share.source == NO_SOURCE;
    }
}

void chronicle_take_batch(Chronicle *chronicle, Batch *batch)
{
    if (batch->epoch != chronicle->epoch)
        return;
    for (const Bracket *bracket = batch->brackets; bracket < batch->brackets + batch->count;
         bracket++) {
        chronicle->offsets.next[bracket->partition] = bracket->offset + 1;
        if (!bracket->identity)
            continue;
        chronicle->is_in_transaction = !bracket->is_end && chronicle->offsets.count == 1;
        if (bracket->is_end)
            note_end(chronicle, bracket, batch->received_ms);
        else
            note_begin(chronicle, bracket, batch->received_ms);
    }
    /* After an error it tries again at the next survey. */
    if (!error_is_set(&batch->error))
        offsets_copy(&chronicle->offsets, &batch->reached);
    else if (!batch->is_held)
        set_reading(chronicle, false);
    error_clear(&chronicle->denial);
    if (error_is(&batch->error, SQLSTATE_INSUFFICIENT_PRIVILEGE))
        error_copy(&chronicle->denial, &batch->error);
    error_move(&chronicle->trouble, &batch->error);
    settling_note(&chronicle->settling, &chronicle->offsets);
}

const Error *chronicle_denial(const Chronicle *chronicle)
{
    if (chronicle && error_is(&chronicle->trouble, SQLSTATE_INSUFFICIENT_PRIVILEGE))
        return &chronicle->trouble;
    return chronicle && error_is_set(&chronicle->denial) ? &chronicle->denial : NULL;
}

bool chronicle_is_full(const Chronicle *chronicle)
{
    uint64_t limit = chronicle->reading ? MOST_TRANSACTIONS : MOST_TRANSACTIONS / 2;
    return chronicle->end - chronicle->first >= limit;
}

void chronicle_steer(Chronicle *chronicle, uint64_t needed)
{
    if (needed > CHRONICLE_LOOK_BACK)
        forget_before(chronicle, MIN(needed, chronicle->end) - CHRONICLE_LOOK_BACK);
    set_reading(chronicle, chronicle->offsets.count && !chronicle_is_full(chronicle) &&
                               (chronicle->reading || !error_is_set(&chronicle->trouble)));
}

void chronicle_offsets_at(const Chronicle *chronicle, uint64_t number, Offsets *out)
{
    offsets_copy(out, &chronicle->offsets);
    for (uint64_t later = chronicle->end; later-- > MAX(number, chronicle->first);)
        out->next[entry(chronicle, later)->partition] = entry(chronicle, later)->offset;
}
