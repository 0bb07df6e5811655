/* How a table's rows are divided into partitions, and which partition a value belongs to. */
#pragma once

#include "freshet/catalog/definition.h"
#include "freshet/catalog/document.h"

enum {
    PARTITION_TABLES_MAX = 4096, /* of one table: its partitions times its buckets */
    PARTITION_VALUE_MAX = 200    /* bytes of a key that has no format */
};

typedef enum PartitionUnit { BY_YEAR, BY_MONTH, BY_DAY, BY_HOUR } PartitionUnit;

typedef struct PartitionFormat {
    const char *name;
    const char *mask; /* each # is the next digit of YYYYMMDDHH */
    PartitionUnit unit;
} PartitionFormat;

/* Ends with a zeroed one. The first of each unit is its plain form. */
extern const PartitionFormat partition_formats[];

/* An option's meaning, and where it was written. `text` is NULL if it was not. */
typedef struct PartitionOption {
    const char *text;
    Span place;
} PartitionOption;

struct Partitioning {
    PartitionOption column;        /* without one, the table is only distributed */
    const PartitionFormat *format; /* as written, or NULL */
    Span format_place;
    PartitionOption active; /* these three are intervals, as PostgreSQL reads them */
    PartitionOption retention;
    PartitionOption hot;
    PartitionOption cold_tablespace;
    const char **distribution; /* the columns that choose a row's bucket */
    size_t distribution_count;
    Span distribution_place;
    int buckets; /* 0 unless distributed */
    Span buckets_place;

    /* Set by partitioning_bind, so not for a query that only PostgreSQL can plan. */
    TypeId key_type;
    size_t *placing; /* the columns whose values decide where a row is stored */
    size_t placing_count;
};

/* Checks the options against the query's columns. An error has its place. */
bool partitioning_bind(Arena *arena, const TableDef *table, const Schema *schema, Error *err);

/* Whether what readers see can differ from the query's result, by stale or expired partitions. */
bool partitioning_withholds(const Partitioning *partitioning);

/* Text that differs between tables whose rows are stored differently. Nothing for NULL. */
void partitioning_layout(const Partitioning *partitioning, Buf *out);

/* Whether REFRESH ... PARTITION (column = value) means something. `column` may be NULL. */
bool partitioning_check_refresh(const TableDef *table, const char *column, const char *value,
                                Error *err);

/* What a table's partition column is. */
typedef struct PartitionKey {
    TypeId type;
    const PartitionFormat *format; /* NULL if each value is a partition of its own */
    const Zone *zone;
} PartitionKey;

/* Fails unless the table's options suit a column of that type. */
bool partition_key_init(const TableDef *table, TypeId type, PartitionKey *key, Error *err);

/* Whether a partition takes a range of the key's values, rather than one. */
static inline bool partition_key_is_range(const PartitionKey *key)
{
    return key->type == TYPE_DATE || key->type == TYPE_TIMESTAMP || key->type == TYPE_TIMESTAMPTZ;
}

/* A range's lower end is part of it, and its upper end is not. */
typedef struct Range {
    int64_t lower;
    int64_t upper;
} Range;

/*
 * The keys that share a partition. Periods go by the wall clock of the table's zone: a day can have
 * 23 or 25 hours, and an hour that is repeated is one period of two.
 */
typedef struct Period {
    char value[PARTITION_VALUE_MAX + 1]; /* in the key's format */
    Range time_us;                       /* as timestamptz; zero without a format */
    Range keys;                          /* in the key's own type, if that has ranges */
} Period;

/* False for a stray: NULL, a text or number not in the format, or a year outside 1 to 9999. */
bool period_of(const PartitionKey *key, Value value, Period *period);

/* The same for a period's value, or for any key as SQL spells it. */
bool period_parse(const PartitionKey *key, const char *text, Period *period);

/* The keys that are no strays, for a key that has ranges. */
Range period_limits(const PartitionKey *key);
