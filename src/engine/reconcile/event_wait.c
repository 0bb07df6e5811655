/* Polls the signs of a connector's progress: from its database, Kafka Connect and its events. */
#include "event_wait.h"

#include "connector_signs.h"
#include "freshet/base/clock.h"

typedef struct EventWaitCall {
    SourceCall call;
    EventWait *wait;
    bool is_delivered;
    bool is_quiet;
    bool is_connector_stopped;
} EventWaitCall;

bool event_wait_begin(EventWait *wait, const SourceCall *source, Databases *databases,
                      int64_t quiet_ms, bool needs_connector, Error *err)
{
    *wait = (EventWait){ .quiet_ms = quiet_ms, .needs_connector = needs_connector };
    return databases_read_progress(databases, source->def, &wait->moment, err);
}

static void report_connector(UpstreamStatus *status, bool is_stopped)
{
    Error problem = { 0 };
    if (is_stopped) {
        error_fill(&problem, SQLSTATE_WRONG_STATE,
                   "the connector is not running, so events may still be to come");
        error_hint(&problem, "Start or resume the connector.");
    }
    upstream_status_set_problem(status, &problem);
    error_clear(&problem);
}

static void step_check(SourceCall *call, Engine *engine, Source *source, Error *err)
{
    const EventWaitCall *check = (EventWaitCall *)call;
    EventWait *wait = check->wait;
    int64_t now_ms = clock_steady_ms();
    int64_t newest_at_ms = connector_newest_event_at_ms(engine->graph, call->config);
    bool has_moved = !wait->newest_ms || newest_at_ms != wait->newest_at_ms;
    if (has_moved) {
        wait->newest_at_ms = newest_at_ms;
        wait->newest_ms = now_ms;
    }
    bool has_gone_quiet = check->is_quiet && !has_moved && !check->is_connector_stopped;
    if (!wait->passed_ms &&
        (check->is_delivered || newest_at_ms > wait->moment.time_ms || has_gone_quiet))
        wait->passed_ms = now_ms;
    if (wait->needs_connector)
        report_connector(&source->upstream, !wait->passed_ms && check->is_connector_stopped);

    wait->is_over = wait->passed_ms &&
                    (source->topic.state == TOPIC_MISSING ||
                     source->position.read_to_end.reached_ms > wait->passed_ms + IN_FLIGHT_MS);
    upstream_status_await_topic_end(&source->upstream, !wait->is_over);
    if (source->position.stops_at_end && source_offsets_left(source, &source->position.offsets))
        error_fill(err, SQLSTATE_WRONG_STATE,
                   "its topic has events beyond those that --until-caught-up reads");
}

bool event_wait_poll(EventWait *wait, const SourceCall *source, Databases *databases,
                     const atomic_bool *stop, Error *err)
{
    EventWaitCall check = { *source, wait, .is_delivered = false };
    if (!wait->passed_ms) {
        LogProgress now;
        if (!databases_read_progress(databases, source->def, &now, err))
            return false;
        check.is_delivered =
            wait->moment.end_position && now.delivered_position >= wait->moment.end_position;
        check.is_quiet = wait->newest_ms && clock_steady_ms() >= wait->newest_ms + wait->quiet_ms;
        check.is_connector_stopped = wait->needs_connector && check.is_quiet &&
                                     connector_seems_stopped(source->config, &now, stop);
        if (check.is_connector_stopped)
            wait->stopped_ms = clock_steady_ms();
        /* A connector that has just started needs a moment to send its backlog. */
        check.is_quiet &=
            !wait->stopped_ms || clock_steady_ms() >= wait->stopped_ms + wait->quiet_ms;
    }
    return source_call_run(&check.call, step_check, err);
}
