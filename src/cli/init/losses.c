/* Finds the data that a connector's settings lose, and what would end each loss. */
#include "init_internal.h"

#include "freshet/base/log.h"

enum { LISTED_COLUMNS_MAX = 12 };

static void apply_to_table(Arena *arena, const Connector *connector, DiscoveredTable *table)
{
    Name sender = table->sends_by_partition && table->partition_count ? table->partitions[0].name
                                                                      : table->upstream;
    table->alteration = connector_alters_table(connector, sender);
    for (size_t i = 0; i < table->column_count; i++) {
        DiscoveredColumn *column = &table->columns[i];
        const char *name =
            arena_printf(arena, "%s.%s.%s", sender.schema, sender.name, column->name);
        if (!discovered_has_type(column) || strcmp(column->name, "__source_table") == 0)
            continue;
        if (!connector_includes(connector, "column", name))
            discovered_table_leave_out(arena, table, column, "the connector excludes it");
        else if (!table->alteration)
            table->alteration = connector_alters_column(connector, sender, column->name);
    }
}

void capture_apply_column_lists(Arena *arena, Capture *capture)
{
    EACH_TABLE (table, capture->found.tables)
        apply_to_table(arena, &capture->connector, table);
}

typedef struct Review {
    Arena *arena;
    const Capture *capture;
    const Connector *connector;
    const char *flattener; /* the start of the names of that transform's settings, or NULL */
    Losses losses;
} Review;

static bool is(const Review *review, const char *name, const char *fallback, const char *value)
{
    return connector_setting_is(review->connector, name, fallback, value);
}

static const char *flattener_setting(const Review *review, const char *name)
{
    return arena_printf(review->arena, "%s%s", review->flattener ? review->flattener : "", name);
}

static void add(Review *review, bool applies, Loss loss)
{
    if (applies)
        *ARENA_PUSH(review->arena, review->losses.items, review->losses.count) = loss;
}

typedef bool ColumnTest(const DiscoveredColumn *column);

static bool is_nullable_with_default(const DiscoveredColumn *column)
{
    return column->has_default && !column->not_null;
}

static bool is_null_if_toasted(const DiscoveredColumn *column)
{
    return column->null_if_toasted;
}

static bool is_toasted_binary(const DiscoveredColumn *column)
{
    return column->is_toasted_binary;
}

static bool is_unknown(const DiscoveredColumn *column)
{
    return column->is_unknown;
}

static bool may_be_nan(const DiscoveredColumn *column)
{
    return column->may_be_nan;
}

static bool is_decimal(const DiscoveredColumn *column)
{
    return column->mode == MODE_DECIMAL;
}

static bool has_microseconds(const DiscoveredColumn *column)
{
    return column->has_microseconds;
}

static bool is_interval(const DiscoveredColumn *column)
{
    return column->mode == MODE_INTERVAL;
}

static void add_for_columns(Review *review, bool applies, ColumnTest *affects, Loss loss)
{
    Buf names = { 0 };
    size_t count = 0;
    EACH_TABLE (table, review->capture->found.tables) {
        for (size_t i = 0; applies && i < table->column_count; i++) {
            const DiscoveredColumn *column = &table->columns[i];
            if (!discovered_has_type(column) || !affects(column))
                continue;
            /* The worker fetches an interval only by its row's key, and repairs no altered table.
             */
            if (table->alteration ||
                (loss.mode == MODE_INTERVAL && !discovered_table_key_count(table)))
                loss.is_repaired = false;
            if (count++ < LISTED_COLUMNS_MAX)
                buf_printf(&names, "%s\"%s\".\"%s\"", names.len ? ", " : "", table->name.display,
                           column->name);
        }
    }
    if (count > LISTED_COLUMNS_MAX)
        buf_printf(&names, " and %zu more", count - LISTED_COLUMNS_MAX);
    loss.columns = count ? arena_string(review->arena, buf_bytes(&names)) : NULL;
    loss.is_latent = count == 0;
    add(review, applies, loss);
    buf_free(&names);
}

static void review_defaults(Review *review)
{
    const char *converter = connector_setting(review->connector, "value.converter", NULL);
    Loss loss = { .effect = "a NULL is sent as the column's default",
                  .change = converter ? CHANGE_CONTENT : CHANGE_CONVERTER,
                  .setting = "value.converter.replace.null.with.default",
                  .value = "false",
                  .is_repaired = true };
    if (converter && strstr(converter, "apicurio")) {
        loss.change = CHANGE_NONE;
        loss.remedy = "Apicurio's converter cannot be told otherwise: drop the default, or make "
                      "the column NOT NULL";
    } else if (converter && strstr(converter, "Avro")) {
        loss.setting = "value.converter.ignore.default.for.nullables";
        loss.value = "true";
    }
    /* Kafka Connect ignores a converter's settings in a connector that does not name it. */
    add_for_columns(review,
                    loss.change != CHANGE_CONTENT || !is(review, loss.setting, "", loss.value),
                    is_nullable_with_default, loss);
    loss.change = CHANGE_CONTENT;
    loss.setting = flattener_setting(review, "replace.null.with.default");
    loss.value = "false";
    add_for_columns(review, review->flattener && !is(review, loss.setting, "", "false"),
                    is_nullable_with_default, loss);
}

static void review_values(Review *review)
{
    Loss toast = { .effect =
                       "a large (TOAST) value is sent as null by an update that leaves it alone",
                   .remedy = "Set the table's REPLICA IDENTITY FULL",
                   .is_repaired = true };
    add_for_columns(review, true, is_null_if_toasted, toast);
    add_for_columns(
        review,
        list_matches("base64.*", connector_setting(review->connector, "binary.handling.mode", "")),
        is_toasted_binary, toast);

    add_for_columns(review, !is(review, "include.unknown.datatypes", "", "true"), is_unknown,
                    (Loss){ .effect = "a column of a type that Debezium does not know is not sent",
                            .change = CHANGE_TYPE,
                            .setting = "include.unknown.datatypes",
                            .value = "true",
                            .is_repaired = true });
    add(review, !is(review, "money.fraction.digits", "2", "2"),
        (Loss){ .effect =
                    "the connector sets money.fraction.digits, and Freshet's money has two" });

    Loss decimal = { .effect =
                         "NaN and infinity are sent as null, which only a reconciliation notices",
                     .change = CHANGE_MEANING,
                     .setting = "decimal.handling.mode",
                     .value = "string",
                     .mode = MODE_DECIMAL };
    add_for_columns(review, is(review, decimal.setting, "precise", "precise"), may_be_nan, decimal);
    decimal.effect = "decimals are sent as doubles, which keep only about 15 digits";
    add_for_columns(review, is(review, decimal.setting, "", "double"), is_decimal, decimal);

    add_for_columns(review, is(review, "time.precision.mode", "", "connect"), has_microseconds,
                    (Loss){ .effect = "times are sent without their microseconds",
                            .change = CHANGE_MEANING,
                            .setting = "time.precision.mode",
                            .value = connector_mysql_scheme(review->connector)
                                         ? "adaptive_time_microseconds"
                                         : "adaptive",
                            .mode = MODE_TIME });
    add_for_columns(
        review,
        is(review, "interval.handling.mode", "numeric", "numeric") &&
            !is(review, "time.precision.mode", "", "structured"),
        is_interval,
        (Loss){ .effect = "an interval's months and days are sent as an average number of seconds",
                .change = CHANGE_TYPE,
                .setting = "interval.handling.mode",
                .value = "string",
                .mode = MODE_INTERVAL,
                .is_repaired = true });
}

static Loss ended_by(const char *setting, const char *value, const char *effect)
{
    return (Loss){ .effect = effect, .change = CHANGE_CONTENT, .setting = setting, .value = value };
}

static void review_flattening(Review *review)
{
    const char *effect = "the flattening transform drops deletes";
    const char *mode = flattener_setting(review, "delete.tombstone.handling.mode");
    /* Older versions of Debezium have these two settings instead. */
    const char *deletes = flattener_setting(review, "delete.handling.mode");
    const char *tombstones = flattener_setting(review, "drop.tombstones");
    add(review, true,
        (Loss){ .effect = "the connector flattens its events, which drops every TRUNCATE",
                .is_repaired = true });
    add(review, is(review, mode, "", "drop"), ended_by(mode, "tombstone", effect));
    add(review,
        is(review, mode, "", "") && is(review, deletes, "", "drop") &&
            is(review, tombstones, "true", "true"),
        ended_by(deletes, "none", effect));
}

static void review_events(Review *review)
{
    const Connector *connector = review->connector;
    const char *skipped = connector_setting(connector, "skipped.operations", "t");
    const char *snapshot = connector_setting(connector, "snapshot.mode", "");
    bool skips_rows =
        list_matches(skipped, "c") || list_matches(skipped, "u") || list_matches(skipped, "d");
    Loss skip =
        ended_by("skipped.operations", "none",
                 skips_rows ? "inserts, updates or deletes are not sent" : "TRUNCATE is not sent");
    skip.is_repaired = !skips_rows;
    add(review, skips_rows || list_matches(skipped, "t"), skip);
    add(review, is(review, "errors.tolerance", "", "all"),
        ended_by("errors.tolerance", "none", "events that cannot be converted are dropped"));
    add(review, !is(review, "event.processing.failure.handling.mode", "fail", "fail"),
        ended_by("event.processing.failure.handling.mode", "fail",
                 "changes that cannot be processed are dropped"));
    add(review, list_matches("never,no_data,schema_only", snapshot),
        (Loss){ .effect =
                    "the connector's snapshot.mode leaves out the rows that are there already",
                .remedy = "Run freshet source bootstrap, or set it to initial",
                .is_repaired = true });
    add(review, list_matches("initial_only", snapshot),
        (Loss){ .effect =
                    "the connector's snapshot.mode is initial_only, so it sends no changes" });
    add(review, connector_routes_otherwise(connector),
        (Loss){ .effect = "the connector names its topics in a way that init cannot follow",
                .remedy = "Check each source's topic" });
    add(review, connector_transform(review->arena, connector, "Filter"),
        (Loss){
            .effect =
                "the connector filters its events, so a row can miss the change that ends it" });
    add(review, connector_setting(connector, "message.key.columns", NULL),
        (Loss){ .effect = "the connector sets message.key.columns, so a row's events lose their "
                          "order if those columns change and the topic has several partitions" });
    if (review->flattener)
        review_flattening(review);
}

Losses losses_find(Arena *arena, const Capture *capture)
{
    const Connector *connector = &capture->connector;
    Review review = { arena, capture, connector,
                      .flattener = connector_transform(arena, connector, "ExtractNewRecordState") };
    review_defaults(&review);
    review_values(&review);
    review_events(&review);
    return review.losses;
}

static void report(Arena *arena, const Capture *capture, const Loss *loss)
{
    bool is_repaired = loss->is_repaired && capture->login.conninfo;
    Buf text = { 0 };
    if (loss->columns)
        buf_printf(&text, "%s: ", loss->columns);
    if (!capture->connector.settings && loss->change)
        buf_put_str(&text, "with the connector's defaults, ");
    buf_put_str(&text, loss->effect);
    if (is_repaired)
        buf_put_str(&text, ". The worker repairs this by reading the database");
    const char *remedy = loss->remedy;
    if (loss->change)
        remedy = arena_printf(arena, "Set %s=%s%s", loss->setting, loss->value,
                              loss->change == CHANGE_CONVERTER ? " beside value.converter" : "");
    if (remedy)
        buf_printf(&text, ". %s%s", remedy, is_repaired ? " to avoid the repairs" : "");
    log_write(is_repaired ? LOG_INFO : LOG_WARNING, "%s", buf_str(&text));
    buf_free(&text);
}

void losses_report(Arena *arena, const Capture *capture, bool is_fixed)
{
    Losses losses = losses_find(arena, capture);
    bool is_fixable = false;
    for (size_t i = 0; i < losses.count; i++) {
        if (losses.items[i].is_latent)
            continue;
        report(arena, capture, &losses.items[i]);
        is_fixable |= losses.items[i].change != CHANGE_NONE;
    }
    if (is_fixable && !is_fixed)
        log_write(LOG_INFO,
                  "%s changes these settings on the connector, except where the events in the "
                  "topics would then be misread",
                  capture->connector.url ? "--fix" : "--connector URL --fix");
}
