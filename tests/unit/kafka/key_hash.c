/* Tests the hash that chooses a key's partition. Mirrors store it, so it must not change. */
#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>

#include "freshet/kafka/producer.h"

static void keys_have_the_murmur2_hashes_of_the_java_producer(void **state)
{
    (void)state;
    assert_int_equal(producer_key_hash((Bytes){ 0 }), 275646681);
    assert_int_equal(producer_key_hash(bytes_str("21")), 1173551340);
    assert_int_equal(producer_key_hash(bytes_str("abc")), 479470107);
    assert_int_equal(producer_key_hash(bytes_str("a-little-bit-long-string")), 1161502112);
    assert_int_equal(producer_partition_of(bytes_str("abc"), 10), 7);
}

static void the_largest_hash_is_not_taken_for_zero(void **state)
{
    (void)state;
    assert_int_equal(producer_key_hash(bytes_str("\x02\x7d\x53\x43")), INT32_MAX);
    assert_int_equal(producer_key_hash(bytes_str("\xe3\x87\x18\x44")), 0);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(keys_have_the_murmur2_hashes_of_the_java_producer),
        cmocka_unit_test(the_largest_hash_is_not_taken_for_zero),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
