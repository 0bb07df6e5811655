/* Checksums, the choice of a destination, and which errors are worth another attempt. */
#include "freshet/sink/target.h"

#include "freshet/catalog/partitioning.h"
#include "sink/destination/destination.h"
#include "support/unit.h"

static Checksum checksum_of(const char *rows)
{
    Checksum sum = { 0 };
    for (; *rows; rows++)
        checksum_add(&sum, bytes_of(rows, 1), 1);
    return sum;
}

static void a_checksum_ignores_order_and_nothing_else(void **state)
{
    (void)state;
    assert_true(checksum_equal(checksum_of("abca"), checksum_of("caab")));
    assert_false(checksum_equal(checksum_of("abc"), checksum_of("abd")));
    assert_false(checksum_equal(checksum_of("aab"), checksum_of("abb")));
    assert_false(checksum_equal(checksum_of("aac"), checksum_of("bbc")));
}

static void a_weight_adds_or_removes_that_many_copies(void **state)
{
    (void)state;
    Checksum sum = checksum_of("ab");
    checksum_add(&sum, bytes_str("c"), 3);
    checksum_add(&sum, bytes_str("a"), -1);
    assert_int_equal(sum.count, 4);
    assert_true(checksum_equal(sum, checksum_of("bccc")));
}

/* The kinds are stored in freshet.publications, so they must never change. */
static void assert_destination(TableDef def, const char *kind)
{
    assert_string_equal(destination_for(&def)->kind, kind);
    assert_ptr_equal(destination_named(kind), destination_for(&def));
}

static void a_definition_chooses_its_destination(void **state)
{
    (void)state;
    assert_destination((TableDef){ 0 }, "plain");
    assert_destination((TableDef){ .partitioning = &(Partitioning){ .column.text = "day" } },
                       "partitioned");
    assert_destination((TableDef){ .partitioning = &(Partitioning){ .buckets = 4 } },
                       "distributed");
    assert_destination((TableDef){ .target_table = { "public", "t", "t" } }, "foreign");
    assert_destination((TableDef){ .sink = SINK_KAFKA, .sink_topic = "t" }, "topic");
    assert_null(destination_named(NULL));
    assert_null(destination_named("columnar"));
}

static bool is_transient(const char *sqlstate)
{
    Error err = { 0 };
    error_fill(&err, sqlstate, "failed");
    bool transient = target_error_is_transient(&err);
    error_clear(&err);
    return transient;
}

static void only_outages_and_locks_are_transient(void **state)
{
    (void)state;
    const char *transient[] = { "08006", "40P01", "53100", "57P01", "55P03", "25006" };
    const char *lasting[] = { SQLSTATE_FENCED, SQLSTATE_DIVERGED, "55006", "25P02", "42501" };
    for (size_t i = 0; i < COUNT_OF(transient); i++)
        assert_true(is_transient(transient[i]));
    for (size_t i = 0; i < COUNT_OF(lasting); i++)
        assert_false(is_transient(lasting[i]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_checksum_ignores_order_and_nothing_else),
        cmocka_unit_test(a_weight_adds_or_removes_that_many_copies),
        cmocka_unit_test(a_definition_chooses_its_destination),
        cmocka_unit_test(only_outages_and_locks_are_transient),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
