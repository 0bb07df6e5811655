/* See staff.h. */
#include "background_tasks.h"

#include "freshet/base/clock.h"

enum { BOOKMARK_INTERVAL_MS = 5000, FAREWELL_MS = 300 };

bool staff_hire(Staff *staff, const Config *config, Store *store, Wakeup *wakeup, Error *err)
{
    *staff = (Staff){ .config = config,
                      .coordinator = repair_coordinator_new(config, store, wakeup),
                      .sender = dead_letter_sender_new(config, wakeup),
                      .bookmarks = bookmarks_new(&config->kafka, config->name, err) };
    return staff->bookmarks &&
           (!config->kafka.heartbeat_topic || (staff->pulse = pulse_new(&config->kafka, err)));
}

void staff_dismiss(Staff *staff)
{
    health_free(&staff->health);
    repair_coordinator_free(staff->coordinator);
    dead_letter_sender_free(staff->sender);
    if (staff->pulse)
        pulse_free(staff->pulse);
    if (staff->bookmarks)
        bookmarks_free(staff->bookmarks);
}

static void listen_for_heartbeats(Staff *staff, Graph *graph)
{
    int64_t limit_ms = staff->config->kafka.max_silence_ms;
    Heard heard = pulse_heard(staff->pulse);
    if (graph->log)
        transaction_log_note_heartbeat(graph->log, heard);
    for (Source *source = graph->sources; source < graph->sources + graph->source_count; source++) {
        bool has_events = source->received_ms && source->kafka_time_ms > clock_wall_ms() - limit_ms;
        source->silence = heard.silence_ms > limit_ms && !has_events ? heard : (Heard){ 0 };
    }
}

/* A source has got as far as the last of its tables. */
static void set_bookmark(Staff *staff, Source *source)
{
    Offsets least = { 0 };
    offsets_copy(&least, &source->offsets);
    for (size_t i = 0; i < source->dependant_count; i++) {
        const Table *table = source->dependants[i];
        for (size_t n = 0; table->group && n < least.count; n++)
            least.next[n] = MIN(least.next[n], offsets_get(table_floor(table, source), n));
    }
    if (!offsets_equal(&least, &source->bookmark))
        bookmarks_commit(staff->bookmarks, source->def->topic, &least);
    offsets_free(&source->bookmark);
    source->bookmark = least;
}

/* After a failure all are sent again, or an idle source would seem to lag until its next event. */
static void set_bookmarks(Staff *staff, Graph *graph)
{
    bool has_failed = bookmarks_take_failure(staff->bookmarks);
    for (Source *source = graph->sources; source < graph->sources + graph->source_count; source++) {
        bool is_present = source->topic_state == TOPIC_PRESENT;
        if (has_failed || !is_present)
            offsets_free(&source->bookmark);
        if (is_present)
            set_bookmark(staff, source);
    }
}

void staff_do_rounds(Staff *staff, Graph *graph, int64_t now_ms)
{
    if (staff->pulse)
        listen_for_heartbeats(staff, graph);
    if (now_ms < staff->bookmarks_ms)
        return;
    staff->bookmarks_ms = now_ms + BOOKMARK_INTERVAL_MS;
    if (bookmarks_flush(staff->bookmarks, 0))
        set_bookmarks(staff, graph);
}

void staff_finish(Staff *staff, Graph *graph)
{
    if (!bookmarks_flush(staff->bookmarks, clock_steady_ms() + FAREWELL_MS))
        return;
    set_bookmarks(staff, graph);
    bookmarks_flush(staff->bookmarks, clock_steady_ms() + FAREWELL_MS);
}
