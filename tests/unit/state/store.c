/* Tests the state folder under failures, damage and kills, and checks what stays on disk. */
#include <fcntl.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>
#include <unistd.h>

#include "fixture.h"
#include "freshet/base/clock.h"
#include "freshet/base/files.h"

enum { COUNT = 2000, MANY = 15000 };

static void write_file(const char *path, const char *mode, long offset, const char *text)
{
    FILE *file = fopen(path, mode);
    assert_non_null(file);
    assert_int_equal(fseek(file, offset, SEEK_SET), 0);
    fputs(text, file);
    assert_int_equal(fclose(file), 0);
}

typedef struct FolderListing {
    size_t count;
    size_t bytes;
    char *last;
} FolderListing;

/* The entries of a folder whose names contain `part`. */
static FolderListing list(StoreFixture *f, const char *folder, const char *part)
{
    Error err = { 0 };
    char **names;
    size_t count;
    assert_true(dir_list(&f->arena, fixture_path(f, folder), &names, &count, &err));
    FolderListing listing = { 0 };
    for (size_t i = 0; i < count; i++) {
        char *path = arena_printf(&f->arena, "%s/%s/%s", f->dir, folder, names[i]);
        struct stat info;
        if (strstr(names[i], part) && stat(path, &info) == 0)
            listing = (FolderListing){ listing.count + 1, listing.bytes + info.st_size, path };
    }
    return listing;
}

static void assert_refused(StoreFixture *f, const char *sqlstate, const char *hint)
{
    Error err = { 0 };
    assert_null(store_open(&(StoreOptions){ .dir = f->dir }, &err));
    assert_string_equal(err.sqlstate, sqlstate);
    assert_non_null(strstr(err.message, f->dir));
    assert_non_null(strstr(err.hint, hint));
    error_clear(&err);
}

static void save_and_close(StoreFixture *f)
{
    fixture_reopen(f, LARGE_BUDGET);
    fill(f->store, "m", COUNT, 0);
    fixture_checkpoint(f);
    fixture_close(f);
}

static void refuses_a_folder_in_use(void **state)
{
    fixture_reopen(*state, TINY_BUDGET);
    assert_refused(*state, SQLSTATE_OBJECT_IN_USE, "other worker");
}

static void refuses_a_newer_format(void **state)
{
    write_file(fixture_path(*state, "FORMAT"), "w", 0, "freshet state 999\n");
    assert_refused(*state, SQLSTATE_FEATURE_NOT_SUPPORTED, "newer");
}

static void leaves_foreign_files_alone(void **state)
{
    StoreFixture *f = *state;
    write_file(fixture_path(f, "live"), "w", 0, "mine");
    assert_refused(f, SQLSTATE_WRONG_STATE, "empty folder");
    assert_int_equal(rename(fixture_path(f, "live"), fixture_path(f, "checkpoint-1.txt")), 0);
    save_and_close(f);
    save_and_close(f);
    assert_int_equal(list(f, ".", ".txt").bytes, strlen("mine"));
}

static void reports_a_checkpoint_cut_short(void **state)
{
    StoreFixture *f = *state;
    save_and_close(f);
    FolderListing manifest = list(f, "checkpoint-1", "MANIFEST");
    assert_int_equal(truncate(manifest.last, (off_t)manifest.bytes - 5), 0);
    assert_refused(f, SQLSTATE_DATA_CORRUPTED, "Delete the folder");
}

static void reports_a_missing_file(void **state)
{
    StoreFixture *f = *state;
    save_and_close(f);
    assert_int_equal(unlink(list(f, "checkpoint-1", ".sst").last), 0);
    assert_refused(f, SQLSTATE_DATA_CORRUPTED, "Delete the folder");
}

static void a_damaged_block_breaks_the_store(void **state)
{
    StoreFixture *f = *state;
    save_and_close(f);
    write_file(list(f, "checkpoint-1", ".sst").last, "r+", 100000, "damage");
    fixture_reopen(f, LARGE_BUDGET);
    while (store_maintain(f->store, true))
        continue;
    Error err = { 0 };
    assert_false(store_check(f->store, &err));
    assert_string_equal(err.sqlstate, SQLSTATE_DATA_CORRUPTED);
    store_checkpoint_start(f->store);
    assert_int_equal(store_checkpoint_poll(f->store, true, &err), CHECKPOINT_FAILED);
    error_clear(&err);
}

static void the_checkpoint_after_a_failed_one_has_all_changes(void **state)
{
    StoreFixture *f = *state;
    save_and_close(f);
    fixture_reopen(f, LARGE_BUDGET);
    fill(f->store, "m", COUNT, 7);
    Map *map = store_map(f->store, "m");
    uint64_t last = COUNT - 1;
    MapKey key = map_key(map, bytes_of(&last, sizeof last));
    map_delete(map, &key);

    assert_int_equal(mkdir(fixture_path(f, "live/incoming"), 0700), 0);
    Error err = { 0 };
    store_checkpoint_start(f->store);
    assert_int_equal(store_checkpoint_poll(f->store, true, &err), CHECKPOINT_FAILED);
    assert_string_equal(err.sqlstate, SQLSTATE_IO_ERROR);
    assert_int_equal(store_checkpoint_poll(f->store, true, &err), CHECKPOINT_NONE);
    error_clear(&err);
    assert_int_equal(rmdir(fixture_path(f, "live/incoming")), 0);

    fixture_checkpoint(f);
    fixture_reopen(f, LARGE_BUDGET);
    assert_false(map_get(store_map(f->store, "m"), &key, &(Bytes){ 0 }));
    assert_filled(f->store, "m", COUNT - 1, 7);
}

static void preloaded_state_needs_no_disk(void **state)
{
    StoreFixture *f = *state;
    save_and_close(f);
    fixture_reopen(f, 1 << 20);
    while (store_maintain(f->store, true))
        continue;
    assert_int_equal(truncate(list(f, "live", ".sst").last, 0), 0);
    assert_filled(f->store, "m", COUNT, 0);
    fixture_close(f);
}

static void add_rows(Index *index, int64_t weight)
{
    for (uint64_t i = 0; i < MANY; i++)
        index_add(index, bytes_str("g"), &(IndexRow){ bytes_of(&i, sizeof i), { 0 }, weight });
}

static void what_comes_and_goes_is_never_written(void **state)
{
    StoreFixture *f = *state;
    fixture_reopen(f, LARGE_BUDGET);
    add_rows(store_index(f->store, "i"), 1);
    add_rows(store_index(f->store, "i"), -1);
    fixture_checkpoint(f);
    assert_in_range(list(f, "checkpoint-1", ".sst").bytes, 1, 2000);
}

static void removed_data_leaves_the_disk(void **state)
{
    StoreFixture *f = *state;
    fixture_reopen(f, LARGE_BUDGET);
    fill(f->store, "dropped", MANY, 0);
    fill(f->store, "kept", 10, 0);
    fixture_checkpoint(f);
    assert_true(list(f, "checkpoint-1", ".sst").bytes > 3000000);
    store_drop(f->store, "drop");
    /* The space is reclaimed in the background, so only a later checkpoint is without it. */
    for (int number = 2;; number++) {
        assert_true(number < 1000);
        fixture_checkpoint(f);
        if (list(f, arena_printf(&f->arena, "checkpoint-%d", number), ".sst").bytes < 20000)
            break;
        clock_sleep_ms(20);
    }
    fixture_reopen(f, LARGE_BUDGET);
    assert_filled(f->store, "kept", 10, 0);
    assert_filled(f->store, "dropped", 0, 0);
}

static void checkpoints_do_not_pile_up_files(void **state)
{
    StoreFixture *f = *state;
    fixture_reopen(f, LARGE_BUDGET);
    for (int i = 0; i < 40; i++) {
        map_clear(store_map(f->store, "pending"));
        fill(f->store, "pending", 10, i);
        fixture_checkpoint(f);
    }
    assert_int_equal(list(f, ".", "checkpoint").count, 1);
    assert_in_range(list(f, "checkpoint-40", "").count, 1, 20);
}

static void a_private_store_spills_and_cleans_up(void **state)
{
    StoreFixture *f = *state;
    const char *original = getenv("TMPDIR");
    original = arena_strdup(&f->arena, original ? original : "/tmp");
    setenv("TMPDIR", f->dir, true);
    Error err = { 0 };
    f->store = store_open(&(StoreOptions){ .memory_budget = TINY_BUDGET }, &err);
    fill(f->store, "m", 10, 0);
    assert_int_equal(list(f, ".", "").count, 0);
    fill(f->store, "m", COUNT, 0);
    setenv("TMPDIR", original, true);
    assert_int_equal(list(f, ".", "").count, 1);
    assert_filled(f->store, "m", COUNT, 0);
    fixture_close(f);
    assert_int_equal(list(f, ".", "").count, 0);
}

/* A generation is a pass over map "m", and one more entry in map "generations". */
static void write_generations(const char *dir)
{
    Error err = { 0 };
    Store *store = store_open(&(StoreOptions){ .dir = dir, .memory_budget = 300 << 10 }, &err);
    while (store && store_check(store, &err)) {
        uint64_t generation = map_count(store_map(store, "generations")) + 1;
        fill(store, "m", COUNT, generation);
        fill(store, "generations", generation, 0);
        store_checkpoint_start(store);
    }
}

static void a_kill_leaves_a_whole_checkpoint(void **state)
{
    StoreFixture *f = *state;
    uint64_t generation = 0;
    for (int kills = 0; kills < 15 || generation < 5; kills++) {
        assert_true(kills < 100);
        pid_t child = fork();
        assert_true(child >= 0);
        if (child == 0) {
            /* RocksDB's threads do not survive a fork. */
            execl("/proc/self/exe", "store", f->dir, NULL);
            _exit(1);
        }
        clock_sleep_ms((int64_t)random_below(f, 300 + 20 * kills));
        kill(child, SIGKILL);
        int status;
        assert_int_equal(waitpid(child, &status, 0), child);
        assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);

        fixture_reopen(f, LARGE_BUDGET);
        uint64_t found = map_count(store_map(f->store, "generations"));
        assert_true(found >= generation);
        generation = found;
        assert_filled(f->store, "m", generation ? COUNT : 0, generation);
        fixture_close(f);
    }
}

/* RocksDB may abort if it cannot write to its log. */
static void rocksdb_logs_nothing(void **state)
{
    StoreFixture *f = *state;
    fixture_reopen(f, LARGE_BUDGET);
    fill(f->store, "m", COUNT, 1);
    fixture_checkpoint(f);
    int log = open(fixture_path(f, "live/LOG"), O_RDONLY | O_CLOEXEC);
    fixture_close(f);
    assert_int_equal(lseek(log, 0, SEEK_END), 0);
    close(log);
}

static void opening_on_a_full_disk_says_what_to_do(void **state)
{
    StoreFixture *f = *state;
    fixture_reopen(f, LARGE_BUDGET);
    fixture_checkpoint(f);
    fixture_close(f);
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){ 0, usual.rlim_max });
    Error err = { 0 };
    Store *store =
        store_open(&(StoreOptions){ .dir = f->dir, .memory_budget = LARGE_BUDGET }, &err);
    setrlimit(RLIMIT_FSIZE, &usual);

    assert_null(store);
    assert_non_null(strstr(err.hint, "Make room"));
    error_clear(&err);
}

int main(int argc, char **argv)
{
    if (argc == 2) {
        write_generations(argv[1]);
        return 1;
    }
    const struct CMUnitTest tests[] = {
        STORE_TEST(refuses_a_folder_in_use),
        STORE_TEST(refuses_a_newer_format),
        STORE_TEST(leaves_foreign_files_alone),
        STORE_TEST(reports_a_checkpoint_cut_short),
        STORE_TEST(reports_a_missing_file),
        STORE_TEST(a_damaged_block_breaks_the_store),
        STORE_TEST(the_checkpoint_after_a_failed_one_has_all_changes),
        STORE_TEST(rocksdb_logs_nothing),
        STORE_TEST(opening_on_a_full_disk_says_what_to_do),
        STORE_TEST(preloaded_state_needs_no_disk),
        STORE_TEST(what_comes_and_goes_is_never_written),
        STORE_TEST(removed_data_leaves_the_disk),
        STORE_TEST(checkpoints_do_not_pile_up_files),
        STORE_TEST(a_private_store_spills_and_cleans_up),
        STORE_TEST(a_kill_leaves_a_whole_checkpoint),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
