/* Lists and interprets the options of a source. */
#include <strings.h>

#include "freshet/catalog/name.h"
#include "freshet/catalog/topic_set.h"
#include "options.h"

static bool set_topic(DefBuilder *builder, const char *text, Error *err)
{
    return source_set_topic(builder->arena, builder->source, builder->config, text, err);
}

static bool set_format(DefBuilder *builder, const char *text, Error *err)
{
    (void)text, (void)err;
    builder->source->format = (EventFormat)builder->choice;
    return true;
}

static bool set_decimal_handling(DefBuilder *builder, const char *text, Error *err)
{
    (void)text, (void)err;
    builder->source->decimal_handling = (DecimalHandling)builder->choice;
    return true;
}

static bool set_time_precision(DefBuilder *builder, const char *text, Error *err)
{
    (void)text, (void)err;
    builder->source->time_precision = (TimePrecision)builder->choice;
    return true;
}

static bool set_binary_handling(DefBuilder *builder, const char *text, Error *err)
{
    (void)text, (void)err;
    builder->source->binary_handling = (BinaryHandling)builder->choice;
    return true;
}

static bool set_envelope(DefBuilder *builder, const char *text, Error *err)
{
    (void)text, (void)err;
    builder->source->envelope = (Envelope)builder->choice;
    return true;
}

static bool set_invalid_text(DefBuilder *builder, const char *text, Error *err)
{
    (void)text, (void)err;
    builder->source->invalid_text = (InvalidText)builder->choice;
    return true;
}

static bool set_excess_digits(DefBuilder *builder, const char *text, Error *err)
{
    (void)text, (void)err;
    builder->source->rounds_excess_digits = builder->choice != 0;
    return true;
}

static bool set_unavailable_value(DefBuilder *builder, const char *text, Error *err)
{
    builder->source->unavailable_value = text;
    return *text || error_set(err, SQLSTATE_INVALID_PARAMETER, "unavailable_value cannot be empty");
}

/* These options are applied later, by raw_def_apply_column_options. */
static bool set_after_columns(DefBuilder *builder, const char *text, Error *err)
{
    (void)builder, (void)text, (void)err;
    return true;
}

static bool set_errors_tolerance(DefBuilder *builder, const char *text, Error *err)
{
    (void)text, (void)err;
    builder->source->tolerates_errors = builder->choice != 0;
    return true;
}

static bool set_dead_letter_topic(DefBuilder *builder, const char *text, Error *err)
{
    builder->source->dead_letter_topic = text;
    return topic_check("dead_letter_topic", text, TOPIC_MAX_BYTES, err);
}

static bool set_transaction_collection(DefBuilder *builder, const char *text, Error *err)
{
    (void)err;
    builder->source->collection = text;
    return true;
}

static bool set_history(DefBuilder *builder, const char *text, Error *err)
{
    (void)err;
    builder->source->partial_history = strcasecmp(text, "partial") == 0;
    return true;
}

static bool set_reconcile(DefBuilder *builder, const char *text, Error *err)
{
    (void)text, (void)err;
    builder->source->never_reconciled = builder->choice != 0;
    return true;
}

/*
 * DDL that is copied from upstream may have this option, but a source has no table to distribute.
 */
static bool ignore_distribution(DefBuilder *builder, const char *text, Error *err)
{
    (void)builder, (void)text, (void)err;
    return true;
}

/* clang-format off */
const OptionRule source_rules[] = {
    { "columns", .set = option_set_body,
      .help = "What stands between the parentheses of CREATE TABLE" },
    { "topic", .set = set_topic,
      .help = "Its topic, a list of topics, or a pattern that begins with ^" },
    { "format", .set = set_format,
      .choices.words = { "auto", "json", "avro" },
      .help = "How events are serialised" },
    { "envelope", .set = set_envelope, .choices.words = { "debezium", "flat" },
      .help = "Whether events are flattened" },
    { "decimal_handling", .set = set_decimal_handling,
      .choices.words = { "precise", "double", "string" },
      .help = "The connector's decimal.handling.mode" },
    { "time_precision", .set = set_time_precision,
      .choices.words = { "adaptive", "adaptive_time_microseconds", "connect", "microseconds",
                         "nanoseconds", "isostring", "structured" },
      .help = "The connector's time.precision.mode" },
    { "binary_handling", .set = set_binary_handling,
      .choices.words = { "bytes", "base64", "base64-url-safe", "hex" },
      .help = "The connector's binary.handling.mode" },
    { "invalid_text", .set = set_invalid_text, .choices.words = { "fail", "replace" },
      .help = "What becomes of NUL and of invalid UTF-8" },
    { "excess_digits", .set = set_excess_digits, .choices.words = { "fail", "round" },
      .help = "What becomes of digits that a column cannot keep" },
    { "unavailable_value", .set = set_unavailable_value,
      .help = "The connector's unavailable.value.placeholder" },
    { "column_encodings", .set = set_after_columns,
      .help = "What events without a schema do not tell of a column" },
    { "optional_columns", .set = set_after_columns,
      .help = "Columns that are NULL in an event that lacks them" },
    { "added_columns", .set = set_after_columns,
      .help = "Columns that have their default in an event that lacks them" },
    { "renamed_columns", .set = set_after_columns,
      .help = "The names that columns have in older events" },
    { "errors_tolerance", .set = set_errors_tolerance, .choices.words = { "none", "all" },
      .help = "Whether a bad event stops the source" },
    { "history", .set = set_history,
      .choices.words = { "complete", "partial" },
      .help = "Whether the topic must have its beginning" },
    { "reconcile", .set = set_reconcile, .choices.words = { "on", "off" },
      .help = "Whether it is compared with the upstream database" },
    { "dead_letter_topic", .set = set_dead_letter_topic,
      .help = "Where skipped events go" },
    { "transaction_collection", .set = set_transaction_collection,
      .help = "The table's name on the transaction topic" },
    { "distributed_by", "distribution_key", .set = ignore_distribution,
      .help = "Accepted, and ignored" },
    { 0 },
};
/* clang-format on */
