/* A spool gives back what was put in, whether its chunks are in memory or in its file. */
#include "freshet/sink/spool.h"

#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/unit.h"

enum { ROW_SIZE = 1000, MANY_ROWS = 8000 /* enough to spill */ };

static void put_rows(Spool *spool, uint32_t count)
{
    uint8_t row[ROW_SIZE];
    for (uint32_t number = 0; number < count; number++) {
        memset(row, (uint8_t)number, sizeof row);
        spool_put(spool, bytes_of(&number, sizeof number), bytes_of(row, sizeof row));
    }
}

static void assert_rows(const Spool *spool, uint32_t count)
{
    Buf scratch = { 0 };
    Error err = { 0 };
    uint8_t row[ROW_SIZE];
    uint32_t number = 0;
    for (size_t chunk = 0; chunk < spool->chunk_count; chunk++) {
        Bytes records;
        assert_true(spool_read(spool, chunk, &scratch, &records, &err));
        for (; records.len; number++) {
            memset(row, (uint8_t)number, sizeof row);
            assert_true(bytes_equal(take_sized(&records), bytes_of(&number, sizeof number)));
            assert_true(bytes_equal(take_sized(&records), bytes_of(row, sizeof row)));
        }
    }
    assert_int_equal(number, count);
    assert_int_equal(spool->record_count, count);
    buf_free(&scratch);
}

static size_t bytes_in_memory(const Spool *spool)
{
    size_t total = 0;
    for (size_t i = 0; i < spool->chunk_count; i++)
        total += spool->chunks[i].records.len;
    return total;
}

static void a_few_rows_need_no_file(void **state)
{
    (void)state;
    Spool spool = { .dir = P_tmpdir };
    put_rows(&spool, 1000);
    assert_true(spool.chunk_count > 1);
    assert_false(spool.has_file);
    assert_rows(&spool, 1000);
    spool_free(&spool);
}

static void an_empty_key_and_row_still_make_a_record(void **state)
{
    (void)state;
    Spool spool = { 0 };
    spool_put(&spool, (Bytes){ 0 }, (Bytes){ 0 });
    Bytes records;
    assert_true(spool_read(&spool, 0, &(Buf){ 0 }, &records, &(Error){ 0 }));
    assert_true(records.len > 0);
    assert_int_equal(take_sized(&records).len, 0);
    assert_int_equal(take_sized(&records).len, 0);
    assert_int_equal(records.len, 0);
    spool_free(&spool);
}

static void many_rows_go_to_a_nameless_file_and_can_be_read_twice(void **state)
{
    (void)state;
    char dir[] = P_tmpdir "/freshet-test-XXXXXX";
    assert_non_null(mkdtemp(dir));
    Spool spool = { .dir = dir };
    put_rows(&spool, MANY_ROWS);
    assert_int_equal(rmdir(dir), 0); /* which fails unless it is empty */
    assert_true(spool.has_file);
    assert_true(bytes_in_memory(&spool) < (size_t)5 << 20);
    assert_rows(&spool, MANY_ROWS);
    assert_rows(&spool, MANY_ROWS);
    spool_free(&spool);
}

static void rows_stay_in_memory_if_no_file_can_be_made(void **state)
{
    (void)state;
    Spool spool = { .dir = "/dev/null/none" };
    put_rows(&spool, MANY_ROWS);
    assert_false(spool.has_file);
    assert_rows(&spool, MANY_ROWS);
    spool_free(&spool);
}

static void a_file_that_was_cut_short_is_an_error(void **state)
{
    (void)state;
    Spool spool = { .dir = P_tmpdir };
    put_rows(&spool, MANY_ROWS);
    assert_int_equal(ftruncate(spool.fd, spool.file_size - 1), 0);
    Buf scratch = { 0 };
    Error err = { 0 };
    Bytes records;
    assert_false(spool_read(&spool, spool.chunk_count - 2, &scratch, &records, &err));
    assert_non_null(strstr(err.message, "cannot read a temporary file"));
    assert_non_null(strstr(err.message, "cut short"));
    error_clear(&err);
    buf_free(&scratch);
    spool_free(&spool);
}

static void a_freed_spool_is_empty_and_keeps_its_folder(void **state)
{
    (void)state;
    Spool spool = { .dir = P_tmpdir };
    put_rows(&spool, MANY_ROWS);
    spool_free(&spool);
    assert_rows(&spool, 0);
    put_rows(&spool, MANY_ROWS);
    assert_true(spool.has_file);
    assert_rows(&spool, MANY_ROWS);
    spool_free(&spool);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_few_rows_need_no_file),
        cmocka_unit_test(an_empty_key_and_row_still_make_a_record),
        cmocka_unit_test(many_rows_go_to_a_nameless_file_and_can_be_read_twice),
        cmocka_unit_test(rows_stay_in_memory_if_no_file_can_be_made),
        cmocka_unit_test(a_file_that_was_cut_short_is_an_error),
        cmocka_unit_test(a_freed_spool_is_empty_and_keeps_its_folder),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
