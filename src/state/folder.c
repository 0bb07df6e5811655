/*
 * Manages the state folder. It holds the following, and anything else in it is left alone:
 *
 *   FORMAT           "freshet state 4\n". The number covers everything that this module stores.
 *   checkpoint-N/    A complete RocksDB database, which is never opened. The highest N is used.
 *   checkpoint-new/  A checkpoint that is being written. Renaming it commits it.
 *   live/            The database in use. Each start recreates it from the newest checkpoint.
 *                    The two share their SST files, which never change, by hard links.
 *   snapshot-XXXXXX/ Another process's private copy of a checkpoint, made in the same way.
 *   .freshet-lock    An empty file on which the owner holds flock(), so the lock ends with the
 *                    process. NFS can lock only a file that is open for writing, not a folder.
 */
#include "folder.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/sendfile.h>
#include <sys/stat.h>
#include <unistd.h>

#include "freshet/base/clock.h"
#include "freshet/base/fault.h"
#include "freshet/base/files.h"
#include "freshet/base/log.h"
#include "freshet/base/memory.h"

#define FORMAT_FILE "FORMAT"
#define FORMAT_PREFIX "freshet state "
#define LOCK_FILE ".freshet-lock"
#define CHECKPOINT_PREFIX "checkpoint-"
#define SNAPSHOT_PREFIX "snapshot-"
#define LIVE "live"
#define STAGING "checkpoint-new"
#define STAGING_TEMPORARY STAGING ".tmp" /* RocksDB writes here first, and then renames */

enum { FORMAT_VERSION = 4, FORMAT_MAX_SIZE = 4096, LOCK_WAIT_MS = 3000, LOCK_RETRY_MS = 20 };

void folder_hint_if_disk_full(Error *err)
{
    if (strstr(err->message, strerror(ENOSPC)) || strstr(err->message, strerror(EFBIG)) ||
        strstr(err->message, strerror(EDQUOT)))
        error_hint(err,
                   "Make room on that disk. The last checkpoint is whole, and nothing is lost.");
}

bool folder_damaged(const char *path, const char *cause, Error *err)
{
    error_fill(err, SQLSTATE_DATA_CORRUPTED, "the state in \"%s\" is damaged", path);
    error_detail(err, "%s", cause);
    error_hint(err, "Delete the folder; state is then rebuilt from the backups or the topics.");
    return false;
}

static char *join(Arena *arena, const char *path, const char *name)
{
    return arena_printf(arena, "%s/%s", path, name);
}

static char *checkpoint_path(Arena *arena, const StateFolder *folder, uint64_t number)
{
    return arena_printf(arena, "%s/" CHECKPOINT_PREFIX "%" PRIu64, folder->path, number);
}

/* Returns N if `text` is exactly `prefix`, a number N and `suffix`; otherwise 0. */
static uint64_t number_between(const char *prefix, const char *text, const char *suffix)
{
    if (!bytes_starts_with(bytes_str(text), bytes_str(prefix)))
        return 0;
    text += strlen(prefix);
    if (*text < '1' || *text > '9')
        return 0;
    char *end;
    uint64_t number = strtoull(text, &end, 10);
    return strcmp(end, suffix) == 0 ? number : 0;
}

static uint64_t checkpoint_number(const char *name)
{
    return number_between(CHECKPOINT_PREFIX, name, "");
}

static bool is_reserved(const char *name)
{
    return checkpoint_number(name) || strcmp(name, LIVE) == 0 || strcmp(name, STAGING) == 0 ||
           strcmp(name, STAGING_TEMPORARY) == 0;
}

static int open_lock(Arena *arena, const char *path)
{
    return open(join(arena, path, LOCK_FILE), O_RDWR | O_CREAT | O_NOFOLLOW | O_CLOEXEC, 0600);
}

/*
 * Releases that use format 1 lock the folder itself. Taking that lock too keeps such a release and
 * this one from sharing the folder during an upgrade. On a file system that cannot lock folders,
 * those releases cannot be running.
 */
static bool try_lock(const StateFolder *folder)
{
    return flock(folder->lock_fd, LOCK_EX | LOCK_NB) == 0 &&
           (flock(folder->dir_fd, LOCK_EX | LOCK_NB) == 0 || errno != EWOULDBLOCK);
}

static void unlock(StateFolder *folder)
{
    if (folder->lock_fd >= 0)
        close(folder->lock_fd);
    if (folder->dir_fd >= 0)
        close(folder->dir_fd);
    folder->lock_fd = folder->dir_fd = -1;
}

static bool lock(StateFolder *folder, Error *err)
{
    folder->dir_fd = open(folder->path, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    if (folder->dir_fd < 0 || (folder->lock_fd = open_lock(&folder->arena, folder->path)) < 0)
        return error_system(err, "cannot open the state folder \"%s\"", folder->path);

    /* A killed process keeps its lock until the kernel has freed its memory. */
    int64_t deadline_ms = clock_steady_ms() + LOCK_WAIT_MS;
    while (!try_lock(folder)) {
        if (errno != EWOULDBLOCK)
            return error_system(err, "cannot lock the state folder \"%s\"", folder->path);
        if (clock_steady_ms() >= deadline_ms) {
            error_fill(err, SQLSTATE_OBJECT_IN_USE,
                       "the state folder \"%s\" is in use by another process", folder->path);
            error_hint(err, "Stop the other worker, or give each worker its own state.dir.");
            return false;
        }
        clock_sleep_ms(LOCK_RETRY_MS);
    }
    return true;
}

static bool write_format(StateFolder *folder, const char *path, Error *err)
{
    const char *temporary_path = join(&folder->arena, folder->path, ".freshet-format");
    int fd = open(temporary_path, O_WRONLY | O_CREAT | O_TRUNC | O_CLOEXEC, 0600);
    bool ok = (fd >= 0 && dprintf(fd, FORMAT_PREFIX "%d\n", FORMAT_VERSION) > 0 && fsync(fd) == 0 &&
               rename(temporary_path, path) == 0) ||
              error_system(err, "cannot write \"%s\"", path);
    if (fd >= 0)
        close(fd);
    return ok && dir_sync(folder->path, err);
}

/*
 * The owner raises an older folder's format number before it writes anything that older releases
 * would misread.
 */
static bool check_format(StateFolder *folder, const char *path, bool is_owner, Error *err)
{
    Bytes text;
    if (!file_read(&folder->arena, path, FORMAT_MAX_SIZE, &text, err))
        return false;
    uint64_t version = number_between(FORMAT_PREFIX, (const char *)text.data, "\n");
    if (version == 0)
        return folder_damaged(folder->path, "Its " FORMAT_FILE " file names no format.", err);
    if (version > FORMAT_VERSION) {
        error_fill(err, SQLSTATE_FEATURE_NOT_SUPPORTED,
                   "the state in \"%s\" has format %" PRIu64 ", but this Freshet reads format %d",
                   folder->path, version, FORMAT_VERSION);
        error_hint(err, "Run the newer Freshet that wrote it, or delete the folder; state is then "
                        "rebuilt from the backups or the topics.");
        return false;
    }
    return version == FORMAT_VERSION || !is_owner || write_format(folder, path, err);
}

/*
 * Checks that any reserved names in the folder are Freshet's own, and finds the newest checkpoint.
 */
static bool check_ownership(StateFolder *folder, Error *err)
{
    char **names;
    size_t count;
    if (!dir_list(&folder->arena, folder->path, &names, &count, err))
        return false;
    const char *reserved = NULL;
    bool has_format = false;
    for (size_t i = 0; i < count; i++) {
        has_format |= strcmp(names[i], FORMAT_FILE) == 0;
        folder->checkpoint = MAX(folder->checkpoint, checkpoint_number(names[i]));
        if (is_reserved(names[i]))
            reserved = names[i];
    }
    const char *format_path = join(&folder->arena, folder->path, FORMAT_FILE);
    if (has_format)
        return check_format(folder, format_path, true, err);
    if (!reserved)
        return write_format(folder, format_path, err);
    error_fill(err, SQLSTATE_WRONG_STATE,
               "\"%s\" is not a state folder: it holds \"%s\" but no " FORMAT_FILE " file",
               folder->path, reserved);
    error_hint(err, "Set state.dir to an empty folder.");
    return false;
}

static bool copy_file(const char *from, const char *to, Error *err)
{
    int in = open(from, O_RDONLY | O_CLOEXEC);
    if (in < 0)
        return error_system(err, "cannot open \"%s\"", from);
    int out = open(to, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    ssize_t sent = out < 0 ? -1 : 1;
    while (sent > 0)
        sent = sendfile(out, in, NULL, 1 << 30);
    bool ok = sent == 0 || error_system(err, "cannot copy \"%s\" to \"%s\"", from, to);
    close(in);
    if (out >= 0)
        close(out);
    return ok;
}

static bool restore(const StateFolder *folder, const char *live_path, Error *err)
{
    Arena arena = { 0 };
    const char *source = checkpoint_path(&arena, folder, folder->checkpoint);
    char **names;
    size_t count;
    bool ok = dir_list(&arena, source, &names, &count, err);
    for (size_t i = 0; ok && i < count; i++) {
        const char *from = join(&arena, source, names[i]);
        const char *to = join(&arena, live_path, names[i]);
        const char *extension = strrchr(names[i], '.');
        bool linked = extension && strcmp(extension, ".sst") == 0 && link(from, to) == 0;
        ok = linked || copy_file(from, to, err);
    }
    arena_free(&arena);
    return ok;
}

/* Removes Freshet's databases, except the newest checkpoint and, with `keep_live`, the live one. */
static bool remove_obsolete(const StateFolder *folder, bool keep_live, Error *err)
{
    Arena arena = { 0 };
    char **names;
    size_t count;
    bool ok = dir_list(&arena, folder->path, &names, &count, err);
    for (size_t i = 0; ok && i < count; i++) {
        bool keep = !is_reserved(names[i]) || (keep_live && strcmp(names[i], LIVE) == 0) ||
                    (folder->checkpoint && checkpoint_number(names[i]) == folder->checkpoint);
        ok = keep || dir_remove(join(&arena, folder->path, names[i]), err);
    }
    arena_free(&arena);
    return ok;
}

static void folder_free(StateFolder *folder)
{
    unlock(folder);
    arena_free(&folder->arena);
    free(folder);
}

StateFolder *folder_open(const char *path, Error *err)
{
    StateFolder *folder = MEM_NEW(StateFolder, 1);
    folder->lock_fd = folder->dir_fd = -1;
    folder->path = arena_strdup(&folder->arena, path);
    folder->live_path = join(&folder->arena, path, LIVE);
    folder->staging_path = join(&folder->arena, path, STAGING);
    if (dir_create(path, err) && lock(folder, err) && check_ownership(folder, err) &&
        remove_obsolete(folder, false, err) && dir_create(folder->live_path, err) &&
        (!folder->checkpoint || restore(folder, folder->live_path, err)))
        return folder;
    folder_free(folder);
    return NULL;
}

/*
 * A snapshot is locked before it gets a live database. So if it has that database and is not
 * locked, its process has ended.
 */
static void remove_if_abandoned(Arena *arena, const char *path)
{
    struct stat status;
    if (lstat(path, &status) != 0 || !S_ISDIR(status.st_mode) ||
        access(join(arena, path, LIVE), F_OK) != 0)
        return;
    Error ignored = { 0 };
    int fd = open_lock(arena, path);
    bool is_abandoned = fd >= 0 && flock(fd, LOCK_EX | LOCK_NB) == 0;
    if (fd >= 0)
        close(fd);
    if (is_abandoned)
        dir_remove(path, &ignored);
    error_clear(&ignored);
}

/* Finds the newest checkpoint without the lock, and clears away abandoned snapshots. */
static bool find_newest_checkpoint(StateFolder *folder, Error *err)
{
    char **names;
    size_t count;
    if (!dir_list(&folder->arena, folder->path, &names, &count, err))
        return false;
    for (size_t i = 0; i < count; i++) {
        folder->checkpoint = MAX(folder->checkpoint, checkpoint_number(names[i]));
        if (bytes_starts_with(bytes_str(names[i]), bytes_str(SNAPSHOT_PREFIX)))
            remove_if_abandoned(&folder->arena, join(&folder->arena, folder->path, names[i]));
    }
    return !folder->checkpoint ||
           check_format(folder, join(&folder->arena, folder->path, FORMAT_FILE), false, err);
}

/*
 * Creates the snapshot's folder beside the checkpoint if possible, because hard links cannot cross
 * file systems.
 */
static bool make_temporary(StateFolder *folder, const char *beside, Error *err)
{
    const char *elsewhere = getenv("TMPDIR");
    char *path = join(&folder->arena, beside, SNAPSHOT_PREFIX "XXXXXX");
    if (!mkdtemp(path)) {
        path = join(&folder->arena, elsewhere && *elsewhere ? elsewhere : "/tmp",
                    "freshet-" SNAPSHOT_PREFIX "XXXXXX");
        if (!mkdtemp(path))
            return error_system(err, "cannot create \"%s\"", path);
    }
    folder->temporary = true;
    folder->path = path;
    folder->live_path = join(&folder->arena, path, LIVE);
    return lock(folder, err);
}

/*
 * A checkpoint is removed only after a newer one is committed. So if the one that was copied is
 * still the newest afterwards, the copy is complete.
 */
static bool copy_newest(StateFolder *original, StateFolder *copy, Error *err)
{
    bool ok;
    do {
        error_clear(err);
        copy->checkpoint = original->checkpoint;
        ok = dir_remove(copy->live_path, err) && dir_create(copy->live_path, err) &&
             restore(original, copy->live_path, err);
        if (!find_newest_checkpoint(original, err))
            return false;
    } while (copy->checkpoint != original->checkpoint);
    return ok;
}

StateFolder *folder_snapshot(const char *path, Error *err)
{
    if (access(path, F_OK) != 0 && errno == ENOENT)
        return NULL;
    StateFolder original = { .path = path };
    StateFolder *copy = MEM_NEW(StateFolder, 1);
    copy->lock_fd = copy->dir_fd = -1;
    bool ok = find_newest_checkpoint(&original, err) && original.checkpoint &&
              make_temporary(copy, path, err) && copy_newest(&original, copy, err);
    arena_free(&original.arena);
    if (ok)
        return copy;
    (copy->temporary ? folder_close : folder_free)(copy);
    return NULL;
}

/* A failed cleanup only wastes space, and the next cleanup tries again. */
static void clean_up_or_warn(const StateFolder *folder, bool keep_live)
{
    Error err = { 0 };
    if (!(folder->temporary ? dir_remove(folder->path, &err)
                            : remove_obsolete(folder, keep_live, &err)))
        log_error(LOG_WARNING, &err, "cannot tidy the state folder");
    error_clear(&err);
}

void folder_close(StateFolder *folder)
{
    if (folder->temporary)
        unlock(folder); /* NFS cannot remove a folder that has an open file */
    clean_up_or_warn(folder, false);
    folder_free(folder);
}

bool folder_stage(const StateFolder *folder, Error *err)
{
    return remove_obsolete(folder, true, err);
}

bool folder_commit(StateFolder *folder, Error *err)
{
    Arena arena = { 0 };
    const char *path = checkpoint_path(&arena, folder, folder->checkpoint + 1);
    fault_before(DURABLE_CHECKPOINT);
    bool ok = rename(folder->staging_path, path) == 0 ||
              error_system(err, "cannot rename \"%s\" to \"%s\"", folder->staging_path, path);
    arena_free(&arena);
    if (!ok || !dir_sync(folder->path, err))
        return false;
    fault_after(DURABLE_CHECKPOINT);
    folder->checkpoint++;
    clean_up_or_warn(folder, true);
    return true;
}
