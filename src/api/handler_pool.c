/* The caller takes an idle hand off the list, so the two share it with nobody. */
#include "handler_pool.h"

#include <semaphore.h>

#include "freshet/base/memory.h"
#include "freshet/base/queue.h"

typedef struct Hand {
    struct Hand *next;
    pthread_t thread;
    sem_t start, end;
    void (*work)(void *context); /* NULL to have the thread end */
    void *context;
} Hand;

struct Crew {
    pthread_mutex_t mutex;
    Hand *idle;
};

static void await(sem_t *semaphore)
{
    while (sem_wait(semaphore) != 0)
        continue;
}

static void *hand_main(void *context)
{
    Hand *hand = context;
    for (await(&hand->start); hand->work; await(&hand->start)) {
        hand->work(hand->context);
        sem_post(&hand->end);
    }
    return NULL;
}

Crew *crew_new(void)
{
    Crew *crew = MEM_NEW(Crew, 1);
    pthread_mutex_init(&crew->mutex, NULL);
    return crew;
}

void crew_free(Crew *crew)
{
    for (Hand *hand; (hand = crew->idle); free(hand)) {
        crew->idle = hand->next;
        hand->work = NULL;
        sem_post(&hand->start);
        pthread_join(hand->thread, NULL);
        sem_destroy(&hand->start);
        sem_destroy(&hand->end);
    }
    pthread_mutex_destroy(&crew->mutex);
    free(crew);
}

void crew_run(Crew *crew, void (*work)(void *context), void *context)
{
    pthread_mutex_lock(&crew->mutex);
    Hand *hand = crew->idle;
    if (hand)
        crew->idle = hand->next;
    pthread_mutex_unlock(&crew->mutex);
    if (!hand) {
        hand = MEM_NEW(Hand, 1);
        sem_init(&hand->start, 0, 0);
        sem_init(&hand->end, 0, 0);
        hand->thread = thread_start("request", hand_main, hand);
    }

    hand->work = work;
    hand->context = context;
    sem_post(&hand->start);
    await(&hand->end);

    pthread_mutex_lock(&crew->mutex);
    hand->next = crew->idle;
    crew->idle = hand;
    pthread_mutex_unlock(&crew->mutex);
}
