/*
 * `freshet init --fix` changes the settings of a connector that lose data.
 *
 * The topics keep their earlier events, and one definition of a source must read both those and the
 * later ones. So a setting that changes how values are written is changed only where each event
 * shows which way it was written, and where no Kafka key changes with it.
 */
#include "init_internal.h"

#include <stdio.h>

#include "cli/output/grid.h"
#include "freshet/base/json_text.h"

#define JSON_CONVERTER "org.apache.kafka.connect.json.JsonConverter"

/* The format that the connector's own settings give, or 0 if it uses Kafka Connect's. */
static unsigned configured_format(const Connector *connector)
{
    const char *converter = connector_setting(connector, "value.converter", NULL);
    if (!converter)
        return 0;
    if (!list_matches("(org\\.apache\\.kafka\\.connect\\.json\\.)?Json(Converter)?", converter))
        return FORM_OTHER;
    return connector_setting_is(connector, "value.converter.schemas.enable", "true", "true")
               ? FORM_JSON
               : FORM_BARE_JSON;
}

static bool may_be_in_a_key(const Capture *capture, HandlingMode mode)
{
    EACH_TABLE (table, capture->found.tables) {
        for (size_t i = 0; i < table->column_count; i++) {
            if (table->columns[i].key_ordinal && table->columns[i].mode == mode)
                return true;
        }
    }
    return connector_setting(&capture->connector, "message.key.columns", NULL) != NULL;
}

/* Returns why the loss cannot be ended safely, or NULL if it can. */
static const char *find_obstacle(const Capture *capture, EventForms formats, const Loss *loss)
{
    unsigned all = formats.oldest | formats.newest | configured_format(&capture->connector);
    if (loss->change == CHANGE_CONTENT)
        return NULL;
    if (!all)
        return "the connector uses Kafka Connect's own converter, and no event was seen that shows "
               "which that is. Give --brokers, once a topic has an event";
    if (loss->change == CHANGE_CONVERTER)
        return formats.newest == FORM_JSON || formats.newest == FORM_BARE_JSON
                   ? NULL
                   : "the connector uses Kafka Connect's own converter, which does not write one "
                     "kind of JSON. Name that converter in the connector's value.converter";
    if (all & FORM_OTHER)
        return "a field would change its type, which a schema registry refuses";
    if (loss->change == CHANGE_MEANING && (all & FORM_BARE_JSON))
        return "the events have no schemas, so those in the topics could not be told from new ones";
    if (loss->mode != MODE_NONE && may_be_in_a_key(capture, loss->mode))
        return "Kafka keys would change, so a row's new events could overtake its old ones";
    return NULL;
}

static void plan_change(Arena *arena, json_t *changes, const char *setting, const char *value,
                        const char *reason)
{
    json_object_set_new(changes, setting, json_string(value));
    print_line(stdout, "set ", arena_printf(arena, "%s=%s: %s", setting, value, reason));
}

static void plan_fix(Arena *arena, const Capture *capture, EventForms formats, const Loss *loss,
                     json_t *changes)
{
    const char *obstacle = find_obstacle(capture, formats, loss);
    if (obstacle) {
        print_line(
            stdout, "keep ",
            arena_printf(arena, "%s, although %s: %s", loss->setting, loss->effect, obstacle));
        return;
    }
    plan_change(arena, changes, loss->setting, loss->value,
                arena_printf(arena, "without it, %s", loss->effect));
    if (loss->change == CHANGE_CONVERTER) {
        const char *reason = "as the events are now; the setting above needs it";
        plan_change(arena, changes, "value.converter", JSON_CONVERTER, reason);
        plan_change(arena, changes, "value.converter.schemas.enable",
                    formats.newest == FORM_JSON ? "true" : "false", reason);
    }
}

/* Other readers of the topics must follow a change of type, so it is made only for a reason. */
static bool is_worth_fixing(const Loss *loss)
{
    return loss->change != CHANGE_NONE && !(loss->is_latent && loss->change >= CHANGE_TYPE);
}

bool capture_fix(InitJob *job, Capture *capture, Error *err)
{
    Arena *arena = &job->arena;
    Losses losses = losses_find(arena, capture);
    bool needs_formats = false;
    for (size_t i = 0; i < losses.count; i++)
        needs_formats |=
            is_worth_fixing(&losses.items[i]) && losses.items[i].change > CHANGE_CONTENT;
    EventForms formats = { 0 };
    if (needs_formats && job->config.kafka.brokers &&
        !topics_find_formats(&job->config.kafka, capture, arena, &formats, err))
        return false;

    json_t *changes = json_release_with_arena(arena, json_object());
    for (size_t i = 0; i < losses.count; i++) {
        if (is_worth_fixing(&losses.items[i]))
            plan_fix(arena, capture, formats, &losses.items[i], changes);
    }
    size_t count = json_object_size(changes);
    if (count && !connector_change(arena, &capture->connector, changes, err))
        return false;
    print_line(stdout, "",
               arena_printf(arena, "changed %zu setting%s of connector \"%s\"", count,
                            count == 1 ? "" : "s",
                            connector_setting(&capture->connector, "name", "")));
    return true;
}
