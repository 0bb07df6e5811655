/* The SQL and the parameters that are built before anything is sent. Nothing here connects. */
#include <stdio.h>

#include "freshet/base/memory.h"
#include "sink/destination/full_query.h"
#include "sink/partition/partition_set.h"
#include "sink/rows/columns.h"
#include "support/unit.h"

static int setup(void **state)
{
    pg_init(*state = MEM_NEW(Pg, 1), NULL, "worker", "instance");
    return 0;
}

static int teardown(void **state)
{
    pg_destroy(*state);
    free(*state);
    return 0;
}

#define PG_TEST(test) cmocka_unit_test_setup_teardown(test, setup, teardown)

static void identifiers_double_only_their_quotes(void **state)
{
    assert_string_equal(pg_identifier(*state, "Order"), "\"Order\"");
    assert_string_equal(pg_identifier(*state, "a\"b'c\\"), "\"a\"\"b'c\\\"");
    assert_string_equal(pg_qualified(*state, "my.app", "t\""), "\"my.app\".\"t\"\"\"");
}

static void literals_double_their_quotes_and_backslashes(void **state)
{
    assert_string_equal(pg_literal(*state, ""), "E''");
    assert_string_equal(pg_literal(*state, "it's \"x\""), "E'it''s \"x\"'");
    assert_string_equal(pg_literal(*state, "\\'"), "E'\\\\'''");
    assert_string_equal(pg_number(*state, INT64_MIN), "-9223372036854775808");
}

static void a_binary_array_has_postgresqls_layout(void **state)
{
    (void)state;
    static const char expected[] = "\0\0\0\1"   /* dimensions */
                                   "\0\0\0\0"   /* no NULLs */
                                   "\0\0\0\31"  /* text */
                                   "\0\0\0\2"   /* elements */
                                   "\0\0\0\1"   /* lower bound */
                                   "\0\0\0\2ab" /* the first element */
                                   "\0\0\0\0";  /* the second, which is empty */
    Buf array = { 0 };
    buf_put_str(&array, "left over");
    pg_array_begin(&array, type_oid(TYPE_TEXT));
    pg_put_field(&array, bytes_str("ab"));
    pg_put_field(&array, bytes_str(""));
    pg_array_end(&array, 2);
    assert_int_equal(array.len, sizeof expected - 1);
    assert_memory_equal(array.data, expected, array.len);
    buf_free(&array);
}

static void column_lists_are_quoted(void **state)
{
    Column columns[] = { { .name = "id", .type = type_of(TYPE_INT8) },
                         { .name = "Full \"name\"", .type = type_of(TYPE_TEXT) } };
    Schema schema = { .columns = columns, .count = COUNT_OF(columns) };
    assert_string_equal(columns_names(*state, &schema, false), "\"id\", \"Full \"\"name\"\"\"");
    assert_string_equal(columns_names(*state, &schema, true),
                        "freshet_key, \"id\", \"Full \"\"name\"\"\"");
    assert_string_equal(columns_key_names(*state, &schema, (size_t[]){ 1, 0 }, 2),
                        "\"Full \"\"name\"\"\", \"id\"");
}

static void a_result_without_columns_has_only_the_key(void **state)
{
    Schema none = { 0 };
    assert_string_equal(columns_names(*state, &none, false), "");
    assert_string_equal(columns_names(*state, &none, true), "freshet_key");
    assert_string_equal(columns_definitions(*state, &none, (ColumnRules){ 0 }, &(Error){ 0 }),
                        "\"freshet_key\" bytea");
}

static void the_default_collation_goes_only_on_text(void **state)
{
    Column columns[] = { { .name = "n", .type = type_of(TYPE_INT8) },
                         { .name = "t", .type = type_of(TYPE_TEXT) } };
    Schema schema = { .columns = columns, .count = COUNT_OF(columns) };
    assert_string_equal(columns_definitions(*state, &schema, (ColumnRules){ 0 }, &(Error){ 0 }),
                        "\"freshet_key\" bytea, \"n\" bigint, \"t\" text");
    assert_string_equal(columns_definitions(*state, &schema,
                                            (ColumnRules){ .default_collation = "C" },
                                            &(Error){ 0 }),
                        "\"freshet_key\" bytea, \"n\" bigint, \"t\" text COLLATE \"C\"");
}

static void a_full_querys_column_names_are_in_parentheses(void **state)
{
    const char *names[] = { "a", "B" };
    FullQuery full = { .column_names = names };
    assert_string_equal(full_query_column_list(*state, &full), "");
    full.column_name_count = 1;
    assert_string_equal(full_query_column_list(*state, &full), "(\"a\")");
    full.column_name_count = 2;
    assert_string_equal(full_query_column_list(*state, &full), "(\"a\", \"B\")");
}

/* A period of one day, counted from 2000-01-01. Here a day lasts one microsecond. */
static TablePartition *add_day(PartitionSet *set, int day, Error *err)
{
    PartitionPeriod period = { .time_us = { day, day + 1 }, .keys = { day, day + 1 } };
    snprintf(period.value, sizeof period.value, "day %d", day);
    return partition_set_add(set, &period, err);
}

static void a_partitions_age_decides_its_mode_and_its_sql(void **state)
{
    Error err = { 0 };
    TableDef def = { .partitioning = &(Partitioning){ .buckets = 0 } };
    PartitionSet set = { .pg = *state,
                         .def = &def,
                         .key = { .type = TYPE_DATE },
                         .column = "\"d\"",
                         .cutoff_us = 1,
                         .active_after_us = 1 };
    TablePartition *active = add_day(&set, 2, &err);
    assert_int_equal(active->mode, PARTITION_WRITTEN);
    assert_int_equal(add_day(&set, 0, &err)->mode, PARTITION_DISCARDED);
    assert_int_equal(add_day(&set, 1, &err)->mode, PARTITION_HELD);
    assert_ptr_equal(add_day(&set, 2, &err), active);

    assert_string_equal(partition_set_condition(&set, PARTITION_DISCARDED | PARTITION_WRITTEN, "t"),
                        "(width_bucket(t.\"d\", ARRAY[E'2000-01-01', E'2000-01-02', "
                        "E'2000-01-03', E'2000-01-04']::date[]) % 2 = 1)");
    assert_string_equal(partition_set_value(&set, "t"),
                        "(ARRAY[E'day 0', E'day 1', E'day 2']::text[])[width_bucket(t.\"d\", "
                        "ARRAY[E'2000-01-01', E'2000-01-02', E'2000-01-03']::date[])]");
    set.key.type = TYPE_TEXT;
    assert_string_equal(partition_set_condition(&set, PARTITION_HELD, "t"),
                        "(t.\"d\"::text = ANY (ARRAY[E'day 1']::text[]))");
}

static void the_limit_on_partitions_counts_buckets_but_not_expired_periods(void **state)
{
    Error err = { 0 };
    TableDef def = { .partitioning = &(Partitioning){ .buckets = PARTITION_TABLES_MAX / 2 } };
    PartitionSet set = { .pg = *state, .def = &def, .cutoff_us = 1 };
    for (int day = 0; day <= 2; day++)
        assert_non_null(add_day(&set, day, &err));
    assert_null(add_day(&set, 3, &err));
    assert_string_equal(err.message, "the table would have more than 2 partitions");
    error_clear(&err);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        PG_TEST(identifiers_double_only_their_quotes),
        PG_TEST(literals_double_their_quotes_and_backslashes),
        PG_TEST(a_binary_array_has_postgresqls_layout),
        PG_TEST(column_lists_are_quoted),
        PG_TEST(a_result_without_columns_has_only_the_key),
        PG_TEST(the_default_collation_goes_only_on_text),
        PG_TEST(a_full_querys_column_names_are_in_parentheses),
        PG_TEST(a_partitions_age_decides_its_mode_and_its_sql),
        PG_TEST(the_limit_on_partitions_counts_buckets_but_not_expired_periods),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
