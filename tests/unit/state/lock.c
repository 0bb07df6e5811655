/* Tests the state folder's lock, on a local disk and under the rule that flock(2) gives for NFS. */
#include <errno.h>
#include <fcntl.h>
#include <stdlib.h>
#include <sys/file.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "fixture.h"

#define AS_NFS "FRESHET_TEST_AS_NFS"

/* Replaces the C library's flock. NFS grants an exclusive lock only on a file open for writing. */
int flock(int fd, int operation)
{
    if (getenv(AS_NFS) && (operation & LOCK_EX) && (fcntl(fd, F_GETFL) & O_ACCMODE) == O_RDONLY) {
        errno = EBADF;
        return -1;
    }
    return (int)syscall(SYS_flock, fd, operation);
}

static void assert_in_use(StoreFixture *f)
{
    Error err = { 0 };
    assert_null(store_open(&(StoreOptions){ .dir = f->dir }, &err));
    assert_string_equal(err.sqlstate, SQLSTATE_OBJECT_IN_USE);
    error_clear(&err);
}

static Store *open_snapshot(StoreFixture *f)
{
    Error err = { 0 };
    Store *copy = store_open(&(StoreOptions){ .dir = f->dir, .snapshot = true }, &err);
    if (!copy)
        fail_msg("%s", err.message);
    return copy;
}

static void on_nfs_one_worker_has_the_folder_and_others_may_copy_it(void **state)
{
    StoreFixture *f = *state;
    setenv(AS_NFS, "1", 1);
    fixture_reopen(f, LARGE_BUDGET);
    fill(f->store, "m", 10, 0);
    fixture_checkpoint(f);
    assert_in_use(f);

    Store *first = open_snapshot(f), *second = open_snapshot(f);
    assert_filled(first, "m", 10, 0);
    store_close(first);
    store_close(second);
    fixture_reopen(f, LARGE_BUDGET);
    unsetenv(AS_NFS);
}

static void a_worker_that_locks_the_folder_itself_is_noticed(void **state)
{
    StoreFixture *f = *state;
    int fd = open(f->dir, O_RDONLY | O_DIRECTORY);
    assert_int_equal(syscall(SYS_flock, fd, LOCK_EX), 0);
    assert_in_use(f);
    close(fd);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        STORE_TEST(on_nfs_one_worker_has_the_folder_and_others_may_copy_it),
        STORE_TEST(a_worker_that_locks_the_folder_itself_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
