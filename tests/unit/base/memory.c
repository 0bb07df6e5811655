/* Tests arenas, buffers and hashes. */
#include "freshet/base/memory.h"
#include "freshet/base/arena.h"
#include "freshet/base/buf.h"
#include "freshet/base/hash.h"
#include "support/random.h"
#include "support/unit.h"

static void allocations_are_aligned_and_apart(void **state)
{
    (void)state;
    Arena arena = { 0 };
    Random random = { 1 };
    for (int round = 0; round < 3; round++) {
        Bytes pieces[200];
        for (size_t i = 0; i < COUNT_OF(pieces); i++) {
            size_t size = random_below(&random, i % 20 ? 2000 : 140000);
            pieces[i] = bytes_of(memset(arena_alloc(&arena, size), (int)i, size), size);
            assert_int_equal((uintptr_t)pieces[i].data % 16, 0);
        }
        for (size_t i = 0; i < COUNT_OF(pieces); i++) {
            while (pieces[i].len)
                assert_int_equal(take_byte(&pieces[i]), i);
        }
        arena_reset(&arena);
        assert_int_equal(arena.size, 0);
    }
    arena_free(&arena);
}

static void growing_arrays_keep_their_elements(void **state)
{
    (void)state;
    Arena arena = { 0 };
    size_t *in_arena = NULL;
    size_t *on_heap = NULL;
    size_t arena_count = 0;
    size_t heap_count = 0;
    for (size_t i = 0; i < 1000; i++) {
        *ARENA_PUSH(&arena, in_arena, arena_count) = i;
        *MEM_PUSH(on_heap, heap_count) = i;
    }
    for (size_t i = 0; i < 1000; i++)
        assert_true(in_arena[i] == i && on_heap[i] == i);
    free(on_heap);
    arena_free(&arena);
}

static void what_is_put_can_be_taken(void **state)
{
    static const int64_t numbers[] = { 0, 1, -1, 63, 64, -65, 127, 128, INT64_MAX, INT64_MIN };

    (void)state;
    Buf buf = { 0 };
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        buf_put_varint(&buf, (uint64_t)numbers[i]);
        buf_put_signed(&buf, numbers[i]);
        buf_put_be64(&buf, (uint64_t)numbers[i]);
        buf_put_sized(&buf, bytes_of("0123456789", i));
    }
    Bytes in = buf_bytes(&buf);
    for (size_t i = 0; i < COUNT_OF(numbers); i++) {
        assert_int_equal(take_varint(&in), numbers[i]);
        assert_int_equal(take_signed(&in), numbers[i]);
        assert_int_equal(take_be64(&in), numbers[i]);
        assert_true(bytes_equal(take_sized(&in), bytes_of("0123456789", i)));
    }
    assert_true(in.len == 0 && take_varint(&in) == 0 && take_be64(&in) == 0);
    buf_free(&buf);
}

static void printing_grows_the_buffer(void **state)
{
    (void)state;
    for (int width = 1; width < 300; width++) {
        Buf buf = { 0 };
        buf_put_str(&buf, "<");
        buf_printf(&buf, "%*d", width, 7);
        assert_int_equal(strlen(buf_str(&buf)), width + 1);
        assert_int_equal(buf.data[width], '7');
        buf_free(&buf);
    }
}

/* The published XXH3 values of empty input; stored formats depend on the function. */
static void the_hash_is_xxh3(void **state)
{
    (void)state;
    uint8_t digest[DIGEST_SIZE];
    hash_digest(bytes_str(""), digest);
    assert_int_equal(hash_bytes(bytes_str(""), 0), 0x2d06800538d394c2U);
    assert_memory_equal(digest, "\x99\xaa\x06\xd3\x01\x47\x98\xd8\x60\x01\xc3\x24\x46\x8d\x49\x7f",
                        DIGEST_SIZE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(allocations_are_aligned_and_apart),
        cmocka_unit_test(growing_arrays_keep_their_elements),
        cmocka_unit_test(what_is_put_can_be_taken),
        cmocka_unit_test(printing_grows_the_buffer),
        cmocka_unit_test(the_hash_is_xxh3),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
