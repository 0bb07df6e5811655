/*
 * A resync only stops the feed, and the mender's scout does the rest. Where the events cannot show
 * that a snapshot has ended, a scout here is told so.
 */
#include "engine/repair/snapshot_finder.h"
#include "engine/service/service_internal.h"
#include "freshet/base/clock.h"
#include "freshet/cdc/signal.h"
#include "repair_internal.h"

enum { LOOK_INTERVAL_MS = 300 };

typedef struct Resync {
    Repair repair;
    Search search;
    Sighting sighting;
    bool is_finished; /* so the user says */
    bool whole;
} Resync;

static bool is_waiting(const Feed *feed)
{
    return feed->incomplete && error_is_set(&feed->failure);
}

/* Until then it is not known whether it waits for a snapshot anyway. */
static bool has_started(const Feed *feed)
{
    return (feed->partitions || feed_is_stuck(feed)) && !feed->mend.restoring;
}

static bool ask(Repair *repair, Graph *graph, Feed *feed, Error *err)
{
    (void)graph, (void)err;
    if (has_started(feed))
        mend_ask(feed, &((Resync *)repair)->search.began, false);
    return has_started(feed);
}

static bool refuse_unasked(const Feed *feed, Error *err)
{
    error_fill(err, SQLSTATE_WRONG_STATE, "source \"%s\" is not waiting for a snapshot",
               feed->source->name.display);
    return true;
}

static bool cancel(Repair *repair, Graph *graph, Feed *feed, Error *err)
{
    (void)repair;
    if (!feed->mend.asked)
        return refuse_unasked(feed, err);
    if (feed->mend.lacking_count) {
        error_fill(err, SQLSTATE_WRONG_STATE,
                   "source \"%s\" lacks rows, so it cannot do without a snapshot or a bootstrap",
                   feed->source->name.display);
        return true;
    }
    if (!mend_can_reopen(graph))
        return false;
    feed->mend.asked = false;
    offsets_free(&feed->mend.search.began);
    mend_note_change(&feed->mend);
    mend_reopen(graph);
    return true;
}

/* For one that the feed has read already. */
static bool vouch_for_snapshot(Resync *resync, Feed *feed, Error *err)
{
    if (!feed_is_settled(feed) || feed_is_busy(feed))
        return false;
    if (!resync->is_finished || mirror_doubt(feed->mirror) != DOUBT_OMITTED)
        return refuse_unasked(feed, err);
    mirror_drop_omitted(feed->mirror);
    feed_note_repair(feed);
    resync->whole = true;
    return true;
}

static bool copy_search(Repair *repair, Graph *graph, Feed *feed, Error *err)
{
    (void)graph;
    if (!has_started(feed))
        return false;
    if (!is_waiting(feed))
        return vouch_for_snapshot((Resync *)repair, feed, err);
    Search *search = &((Resync *)repair)->search;
    offsets_copy(&search->began, &feed->mend.search.began);
    search->older = feed->mend.search.older;
    return true;
}

static bool start_over(Repair *repair, Graph *graph, Feed *feed, Error *err)
{
    (void)err;
    if (!is_waiting(feed))
        return true;
    if (!mend_can_reopen(graph))
        return false;
    mend_from_snapshot(graph, feed, &((Resync *)repair)->sighting.from);
    return true;
}

static bool await_whole(Repair *repair, Graph *graph, Feed *feed, Error *err)
{
    (void)graph;
    if (error_is_set(&feed->failure) && (!feed->incomplete || feed->mend.lacking_count)) {
        error_copy(err, &feed->failure);
        return true;
    }
    bool has_passed = !feed->incomplete && !mend_holds(&feed->mend);
    if (has_passed && mirror_snapshot_stage(feed->mirror) == STAGE_SETTLED &&
        doubt_explain(feed, err))
        return true;
    ((Resync *)repair)->whole = has_passed && !doubt_holds(feed);
    return ((Resync *)repair)->whole;
}

static bool accept_snapshot(Resync *resync, Assurance assurance, Error *err)
{
    Repair *repair = &resync->repair;
    Sighting *sighting = &resync->sighting;
    Scout *scout = scout_new(service_config(repair->service), repair->source, &resync->search,
                             &repair->service->stop, err);
    bool ok = scout != NULL;
    while (ok && (ok = scout_look(scout, assurance, sighting, err)) &&
           sighting->prospect == PROSPECT_SETTLING)
        clock_sleep_ms(LOOK_INTERVAL_MS);
    scout_free(scout);
    if (ok && sighting->prospect != PROSPECT_FOUND) {
        error_fill(err, SQLSTATE_WRONG_STATE, "topic \"%s\" holds no such snapshot",
                   repair->source->topic);
        error_detail(err, "%s", sighting->news);
        return false;
    }
    return ok && repair_run(repair, start_over, err) && repair_run(repair, await_whole, err);
}

static bool address(Signal *signal, const SourceDef *source, Error *err)
{
    const char *prefix = signal->connector;
    size_t len = prefix ? strlen(prefix) : 0;
    if (!prefix)
        return error_set(
            err, SQLSTATE_INVALID_PARAMETER,
            "a signal needs kafka.topic_prefix in the worker file, to name the connector");
    if (!signal->table && strncmp(source->topic, prefix, len) == 0 && source->topic[len] == '.')
        signal->table = source->topic + len + 1;
    return signal->table ||
           error_set(err, SQLSTATE_INVALID_PARAMETER,
                     "the topic's name does not tell the table's; give it with --table");
}

static bool begin_wait(Resync *resync, const ResyncRequest *request, Error *err)
{
    Repair *repair = &resync->repair;
    const KafkaConfig *kafka = &service_config(repair->service)->kafka;
    Signal signal = { .kafka = kafka,
                      .stop = &repair->service->stop,
                      .topic = request->signal_topic,
                      .notification_topic = request->notification_topic,
                      .connector = kafka->topic_prefix,
                      .table = request->table,
                      .incremental = request->incremental };
    bool ok = (!signal.topic || address(&signal, repair->source, err)) &&
              repair_measure(repair, &resync->search.began, err) && repair_run(repair, ask, err) &&
              repair_await_saving(repair, err) && (!signal.topic || signal_send(&signal, err));
    if (ok && signal.notification_topic)
        ok = signal_await_end(&signal, err) && accept_snapshot(resync, ASSURED_EITHER, err);
    else if (ok && request->wait)
        ok = repair_run(repair, await_whole, err);
    signal_free(&signal);
    return ok;
}

static bool check_request(const ResyncRequest *request, Error *err)
{
    const char *fault = NULL;
    if (request->cancel + request->finished + request->empty + (request->signal_topic != NULL) > 1)
        fault = "--cancel, --finished, --empty and --signal-topic exclude each other";
    else if (request->incremental && !request->signal_topic)
        fault = "--incremental needs --signal-topic";
    else if (request->notification_topic && !request->incremental)
        fault = "--notification-topic is for a snapshot that is --incremental";
    else if (request->incremental && request->wait && !request->notification_topic)
        fault = "to wait for an incremental snapshot, give --notification-topic";
    return !fault || error_set(err, SQLSTATE_INVALID_PARAMETER, "%s", fault);
}

bool repair_resync(Service *service, const ResyncRequest *request, bool *whole, Error *err)
{
    Resync resync = { .is_finished = request->finished };
    Repair *repair = &resync.repair;
    bool ok = repair_begin(repair, service, request->source, err) && check_request(request, err);
    if (ok && request->cancel)
        ok = repair_run(repair, cancel, err);
    else if (ok && (request->finished || request->empty))
        ok = repair_run(repair, copy_search, err) &&
             (resync.whole ||
              accept_snapshot(&resync, request->empty ? ASSURED_EMPTY : ASSURED_FINISHED, err));
    else if (ok)
        ok = begin_wait(&resync, request, err);
    ok = ok && repair_await_saving(repair, err);
    *whole = resync.whole;
    offsets_free(&resync.search.began);
    offsets_free(&resync.sighting.from);
    repair_end(repair);
    return ok;
}
