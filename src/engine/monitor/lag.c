/*
 * Only a survey proves that nothing is unread, and only as of the time when it was asked for.
 * Between two surveys, the timestamps of the events that are being read place the backlog more
 * exactly. They come from another machine's clock, so they count only within those two times.
 */
#include "lag.h"

#include "condition.h"
#include "engine/graph/graph.h"
#include "freshet/base/clock.h"

/* Several of the surveyor's rounds. */
enum { SURVEY_VALID_MS = 15000 };

int64_t lag_since_ms(int64_t behind_ms)
{
    int64_t now_ms = clock_steady_ms();
    return now_ms - MIN(behind_ms, now_ms);
}

void lag_start_source(SourceLag *lag, int64_t lag_ms)
{
    int64_t recorded_ms = clock_steady_ms() - MAX(lag_ms, 0);
    if (!lag->is_started)
        *lag = (SourceLag){ .is_started = true, .current_ms = recorded_ms, .is_new = lag_ms < 0 };
    else if (lag_ms >= 0)
        lag->current_ms = MAX(lag->current_ms, recorded_ms);
}

void lag_start_table(TableLag *lag, int64_t lag_ms)
{
    int64_t recorded_ms = clock_steady_ms() - lag_ms;
    if (!lag->is_started)
        *lag =
            (TableLag){ .is_started = true, .current_ms = recorded_ms, .resumed_ms = recorded_ms };
    lag->current_ms = MAX(lag->current_ms, recorded_ms);
    lag->has_news = true;
    lag->is_unconfirmed = false;
    lag->due_ms = NEVER_MS;
}

void lag_note_survey(SourceLag *lag, const Survey *survey)
{
    lag->is_surveyed = true;
    lag->asked_ms = survey->asked_ms;
}

/* Whether reading to the topic's end is all that the mirror needs to be right. */
static bool is_following(const Source *source)
{
    return !error_is_set(&source->outage) && !error_is_set(&source->failure) &&
           !source->silence.silence_ms && !mend_holds(&source->mend);
}

static void reach_survey(Source *source, int64_t asked_ms)
{
    SourceLag *lag = &source->meter.lag;
    if (is_following(source)) {
        lag->current_ms = MAX(lag->current_ms, asked_ms);
        lag->is_new = false;
    }
    lag->has_backlog = false;
}

static void follow_surveys(Source *source)
{
    SourceLag *lag = &source->meter.lag;
    if (offsets_reach(&source->offsets, &source->surveyed_end)) {
        reach_survey(source, lag->asked_ms);
        return;
    }
    if (lag->has_backlog && lag->awaited_end.count == 0) /* the graph has been opened again */
        offsets_copy(&lag->awaited_end, &source->surveyed_end);
    if (lag->has_backlog && offsets_reach(&source->offsets, &lag->awaited_end))
        reach_survey(source, lag->awaited_ms);
    if (!lag->has_backlog) {
        lag->has_backlog = true;
        lag->awaited_ms = lag->asked_ms;
        offsets_copy(&lag->awaited_end, &source->surveyed_end);
    }
}

static void update_source(Source *source, int64_t now_ms)
{
    SourceLag *lag = &source->meter.lag;
    if (source->surveyed_end.count > 0)
        follow_surveys(source);
    lag->is_end_known =
        lag->is_surveyed && now_ms < lag->asked_ms + SURVEY_VALID_MS && is_following(source);
    lag->is_current = lag->is_end_known && !lag->has_backlog;
}

int64_t lag_source_behind_ms(const Source *source)
{
    const SourceLag *lag = &source->meter.lag;
    if (lag->is_current)
        return NEVER_MS;
    if (!lag->has_backlog || !source->kafka_time_ms)
        return lag->current_ms;
    int64_t age_ms = clock_wall_ms() - source->kafka_time_ms;
    int64_t read_ms = MIN(clock_steady_ms() - age_ms, lag->awaited_ms);
    return lag->is_new ? read_ms : MAX(read_ms, lag->current_ms);
}

int64_t lag_sources_behind_ms(const Table *table)
{
    int64_t behind_ms = NEVER_MS;
    for (size_t i = 0; i < table->target.source_count; i++) {
        int64_t source_ms = lag_source_behind_ms(table->sources[i]);
        behind_ms = MIN(behind_ms, source_ms);
    }
    return behind_ms;
}

/* Until the first change came, what the table had published or sealed was still complete. */
void lag_note_input(Table *table, int64_t received_ms)
{
    TableLag *lag = &table->meter.lag;
    if (lag->has_news)
        return;
    lag->has_news = true;
    if (table->ticks)
        return;
    int64_t *complete_ms = lag->is_unconfirmed ? &lag->sealed_ms : &lag->current_ms;
    int64_t sources_ms = lag_sources_behind_ms(table);
    *complete_ms = MAX(*complete_ms, MIN(received_ms, sources_ms));
}

void lag_note_seal(Table *table)
{
    TableLag *lag = &table->meter.lag;
    int64_t now_ms = clock_steady_ms(), sources_ms = lag_sources_behind_ms(table);
    if (lag->is_current && !lag->has_news)
        lag->current_ms = now_ms;
    lag->sealed_ms = MAX(lag->current_ms, MIN(now_ms, sources_ms));
    lag->is_unconfirmed = true;
    lag->has_news = false;
    Trigger trigger = table->publication.trigger;
    if (trigger == TRIGGER_SCHEDULE || trigger == TRIGGER_DOWNSTREAM)
        lag->due_ms = MIN(lag->due_ms, now_ms);
}

void lag_note_refresh(TableLag *lag)
{
    lag->current_ms = MAX(lag->current_ms, lag->sealed_ms);
    lag->is_unconfirmed = false;
    lag->due_ms = NEVER_MS;
}

/* A result that depends on the clock, or on other relations of the target, ages without events. */
static bool has_published_all_read(const Table *table)
{
    if (table->ticks || table->outdated || table->meter.lag.is_unconfirmed)
        return false;
    if (!table->recovering)
        return !table_is_behind(table);
    for (size_t i = 0; i < table->target.source_count; i++) {
        if (!offsets_reach(&table->floors[i], &table->sources[i]->offsets))
            return false;
    }
    return true;
}

/* After a crash the target can be at a topic's end while the mirror is still on its way there. */
static bool has_published_to_end(const Table *table, size_t index)
{
    const Source *source = table->sources[index];
    const SourceLag *source_lag = &source->meter.lag;
    return source_lag->is_current || (source_lag->is_end_known && source->surveyed_end.count > 0 &&
                                      offsets_reach(&table->floors[index], &source->surveyed_end));
}

/* For a table that has published all that was read. */
static void follow_sources(Table *table, int64_t now_ms)
{
    TableLag *lag = &table->meter.lag;
    int64_t proved_ms = now_ms;
    lag->is_current = true;
    for (size_t i = 0; i < table->target.source_count; i++) {
        const Source *source = table->sources[i];
        bool is_at_end = has_published_to_end(table, i);
        int64_t source_ms = is_at_end ? source->meter.lag.asked_ms : lag_source_behind_ms(source);
        proved_ms = MIN(proved_ms, source_ms);
        lag->is_current &= is_at_end;
    }
    lag->current_ms = MAX(lag->current_ms, proved_ms);
    lag->has_news = false;
    lag->due_ms = NEVER_MS;
}

static void update_table(Table *table, bool target_is_away, int64_t now_ms)
{
    TableLag *lag = &table->meter.lag;
    if (!target_is_away && has_published_all_read(table) &&
        !(lag->was_held && table_is_held(table))) {
        lag->was_held = false;
        follow_sources(table, now_ms);
    } else {
        lag->is_current = false;
        lag->has_news |= !table->sealed;
        if (table->due_ms <= now_ms && !table->whole)
            lag->due_ms = MIN(lag->due_ms, now_ms);
    }
    if (table_is_suspended(table) || table_is_dormant(table)) {
        lag->resumed_ms = now_ms;
        lag->due_ms = NEVER_MS;
    }
}

void lag_update(Graph *graph, bool target_is_away, int64_t now_ms)
{
    for (Source *source = graph->sources; source < graph->sources + graph->source_count; source++) {
        if (!source->is_remote)
            update_source(source, now_ms);
    }
    for (size_t i = 0; i < graph->outgoing_count + graph->table_count; i++) {
        Table *table = graph_table_at(graph, i);
        if (!table->is_remote)
            update_table(table, target_is_away, now_ms);
    }
}

int64_t lag_table_behind_ms(const Table *table)
{
    const TableLag *lag = &table_serving(table)->meter.lag;
    return lag->is_current ? NEVER_MS : lag->current_ms;
}
