/* A fixed number of chunks that are decoded in the pool, and are used again once they are applied.
 */
#pragma once

#include "event_chunk.h"

typedef struct ChunkJobs ChunkJobs;

typedef struct ChunkJob {
    DecodeJob job;
    ChunkJobs *jobs;

    /* The input is one of these three. */
    uint64_t begin,
        end;      /* the entries of a file that follow the one at `begin`, up to the one at `end` */
    Buf entries;  /* an array of FileEntry, whose text is in `text` */
    Buf messages; /* from fetch_keep */
    Arena text;

    EventChunk chunk;
    bool is_last; /* the input ends with it */

    EventFile *file;       /* its copy; NULL for topics */
    FilePlace start, stop; /* of the entries that it has decoded */
    bool is_ahead;         /* their lines and offsets were counted from 0 */
} ChunkJob;

struct ChunkJobs {
    ThreadPool *pool;
    DecodeQueue *queue;
    ChunkJob *list;
    size_t count;
    FilePlace place; /* in the file, after the jobs that are finished */
    Queue finished;
    Wakeup wakeup;
};

/* `file` is NULL for topics. The struct must stay at its address. */
void chunk_jobs_init(ChunkJobs *jobs, const ChunkFormat *format, Decoder *decoder, ThreadPool *pool,
                     const EventFile *file);
void chunk_jobs_free(ChunkJobs *jobs);

/* For the pool's driver. Waits for the next job that was pushed to `queue`. */
ChunkJob *chunk_jobs_wait(ChunkJobs *jobs);
