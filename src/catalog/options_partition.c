/* Interprets the options that divide a table into partitions and buckets. */
#include <stdlib.h>
#include <strings.h>

#include "freshet/catalog/name.h"
#include "freshet/catalog/partitioning.h"
#include "freshet/types/datetime.h"
#include "options.h"

enum {
    DEFAULT_BUCKETS = 4,
    MAX_BUCKETS = 64,
    MAX_DISTRIBUTION_COLUMNS = 32, /* PostgreSQL's limit */
    MAX_WINDOW_YEARS = 100
};

static Partitioning *partitioning_of(DefBuilder *builder)
{
    if (!builder->table->partitioning)
        builder->table->partitioning = ARENA_NEW(builder->arena, Partitioning, 1);
    return builder->table->partitioning;
}

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " \t\r\n");
}

/* Parses a comma-separated list of SQL identifiers. */
static bool parse_names(DefBuilder *builder, const char *text, const char ***names, size_t *count,
                        Error *err)
{
    do {
        text = skip_spaces(text + (*count > 0));
        const char *name = name_take_part(builder->arena, &text, err);
        if (!name) {
            err->position = 0;
            return false;
        }
        *ARENA_PUSH(builder->arena, *names, *count) = name;
        text = skip_spaces(text);
    } while (*text == ',');
    return !*text || error_set(err, SQLSTATE_SYNTAX_ERROR, "%s takes names, and \"%.80s\" is none",
                               builder->option->name.text, text);
}

static bool set_name(DefBuilder *builder, const char *text, PartitionOption *option, Error *err)
{
    const char **names = NULL;
    size_t count = 0;
    if (!parse_names(builder, text, &names, &count, err))
        return false;
    *option = (PartitionOption){ names[0], builder->option->value };
    return count == 1 || error_set(err, SQLSTATE_INVALID_PARAMETER, "%s takes only one name",
                                   builder->option->name.text);
}

bool option_set_partition_by(DefBuilder *builder, const char *text, Error *err)
{
    return set_name(builder, text, &partitioning_of(builder)->column, err);
}

bool option_set_cold_tablespace(DefBuilder *builder, const char *text, Error *err)
{
    return set_name(builder, text, &partitioning_of(builder)->cold_tablespace, err);
}

bool option_set_partition_format(DefBuilder *builder, const char *text, Error *err)
{
    Partitioning *options = partitioning_of(builder);
    Buf known = { 0 };
    for (const PartitionFormat *format = partition_formats; format->name; format++) {
        if (strcasecmp(format->name, text) == 0)
            options->format = format;
        buf_printf(&known, "%s%s", !known.len ? "" : format[1].name ? ", " : " or ", format->name);
    }
    options->format_place = builder->option->value;
    if (!options->format) {
        error_fill(err, SQLSTATE_INVALID_PARAMETER, "invalid value \"%.80s\" for %s", text,
                   builder->option->name.text);
        error_hint(err, "Use %s.", buf_str(&known));
    }
    buf_free(&known);
    return options->format != NULL;
}

/* Refuses a bare number. It would mean seconds, and such a retention would drop every partition. */
static bool parse_window(Arena *arena, const char *text, Interval *window)
{
    Error invalid = { 0 };
    Value value;
    bool ok = text[strspn(text, " +.0123456789")] &&
              value_parse(type_of(TYPE_INTERVAL), bytes_str(text), NULL, arena, &value, &invalid);
    error_clear(&invalid);
    if (ok)
        *window = value_interval(value);
    return ok;
}

static double length_days(Interval window)
{
    return window.months * (365.0 / 12) + window.days + (double)window.us / (double)US_PER_DAY;
}

static bool set_window(DefBuilder *builder, const char *text, PartitionOption *option, Error *err)
{
    Interval window;
    if (!parse_window(builder->arena, text, &window) || window.months < 0 || window.days < 0 ||
        window.us < 0 || length_days(window) <= 0 || length_days(window) > MAX_WINDOW_YEARS * 366) {
        error_fill(err, SQLSTATE_INVALID_PARAMETER, "invalid value \"%.80s\" for %s", text,
                   builder->option->name.text);
        error_hint(err,
                   "Write a number and hours, days, weeks, months or years, as in \"7 days\": "
                   "more than nothing, and at most %d years.",
                   MAX_WINDOW_YEARS);
        return false;
    }
    *option = (PartitionOption){ arena_printf(builder->arena, "%d months %d days %lld microseconds",
                                              window.months, window.days, (long long)window.us),
                                 builder->option->value };
    return true;
}

bool option_set_partition_active(DefBuilder *builder, const char *text, Error *err)
{
    return set_window(builder, text, &partitioning_of(builder)->active, err);
}

bool option_set_partition_retention(DefBuilder *builder, const char *text, Error *err)
{
    return set_window(builder, text, &partitioning_of(builder)->retention, err);
}

bool option_set_partition_hot(DefBuilder *builder, const char *text, Error *err)
{
    return set_window(builder, text, &partitioning_of(builder)->hot, err);
}

bool option_set_distributed_by(DefBuilder *builder, const char *text, Error *err)
{
    Partitioning *options = partitioning_of(builder);
    options->distribution_place = builder->option->value;
    if (!parse_names(builder, text, &options->distribution, &options->distribution_count, err))
        return false;
    if (options->distribution_count > MAX_DISTRIBUTION_COLUMNS)
        return error_set(err, SQLSTATE_TOO_MANY_COLUMNS,
                         "a table can be distributed by at most %d columns",
                         MAX_DISTRIBUTION_COLUMNS);
    for (size_t i = 0; i < options->distribution_count; i++) {
        for (size_t n = 0; n < i; n++) {
            if (strcmp(options->distribution[i], options->distribution[n]) == 0)
                return error_set(err, SQLSTATE_DUPLICATE_COLUMN, "column \"%s\" is named twice",
                                 options->distribution[i]);
        }
    }
    return true;
}

bool option_set_distribution_buckets(DefBuilder *builder, const char *text, Error *err)
{
    char *end;
    long buckets = strtol(text, &end, 10);
    if (*end || buckets < 2 || buckets > MAX_BUCKETS)
        return error_set(err, SQLSTATE_INVALID_PARAMETER,
                         "distribution_buckets must be a number from 2 to %d", MAX_BUCKETS);
    partitioning_of(builder)->buckets = (int)buckets;
    partitioning_of(builder)->buckets_place = builder->option->value;
    return true;
}

/* Fails if option `name` was given without the option `needed`, which it depends on. */
static bool require(const Span *written, const char *name, bool present, const char *needed,
                    Error *err)
{
    return !written->text || present ||
           span_error(written, err, SQLSTATE_INVALID_DEFINITION, "%s needs %s", name, needed);
}

static void notice_ineffective_windows(Arena *arena, const Partitioning *options)
{
    static const double period_days[] = {
        [BY_YEAR] = 365, [BY_MONTH] = 365.0 / 12, [BY_DAY] = 1, [BY_HOUR] = 1.0 / 24
    };
    Interval active;
    if (options->active.text && parse_window(arena, options->active.text, &active) &&
        length_days(active) < period_days[options->format ? options->format->unit : BY_DAY])
        span_notice(&options->active.place, "the active window is shorter than a partition, so "
                                            "each stops refreshing before its time is over");
    if (options->hot.text && !options->cold_tablespace.text)
        span_notice(&options->hot.place, "the hot window has no effect without cold_tablespace");
}

bool partition_options_finish(DefBuilder *builder, Error *err)
{
    const TableDef *table = builder->table;
    Partitioning *options = table->partitioning;
    if (!options)
        return true;
    bool keyed = options->column.text, distributed = options->distribution_count > 0;
    if (!require(&options->format_place, "partition_format", keyed, "partition_by", err) ||
        !require(&options->active.place, "partition_active", keyed, "partition_by", err) ||
        !require(&options->retention.place, "partition_retention", keyed, "partition_by", err) ||
        !require(&options->hot.place, "partition_hot", keyed, "partition_by", err) ||
        !require(&options->cold_tablespace.place, "cold_tablespace", options->hot.text,
                 "partition_hot", err) ||
        !require(&options->buckets_place, "distribution_buckets", distributed, "distributed_by",
                 err))
        return false;
    if (table->sink != SINK_POSTGRES || table->target_table.name) {
        span_error(keyed ? &options->column.place : &options->distribution_place, err,
                   SQLSTATE_INVALID_DEFINITION, "a table with %s cannot be %s",
                   table->sink != SINK_POSTGRES ? "a Kafka sink" : "a target_table",
                   keyed ? "partitioned" : "distributed");
        error_hint(err, "Freshet divides only the tables that it creates.");
        return false;
    }
    if (distributed && !options->buckets)
        options->buckets = DEFAULT_BUCKETS;
    notice_ineffective_windows(builder->arena, options);
    return true;
}
