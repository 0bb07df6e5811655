/*
 * Joins a consumer group in order to be assigned flows. Each flow has an assignment topic, which is
 * empty and has one partition, so Kafka's coordinator decides which member gets it. A background
 * thread keeps the membership alive.
 */
#pragma once

#include "freshet/base/queue.h"
#include "freshet/catalog/config.h"

typedef struct Membership Membership;

/* `wakeup` is signalled when the assignment has changed, or has been confirmed. */
Membership *member_new(const KafkaConfig *config, const char *group, Wakeup *wakeup, Error *err);

/* Leaves the group, so that other members get its assignment topics at once. */
void member_free(Membership *member);

/* Replaces the list of all assignment topics. Those that do not exist are created. */
void member_want(Membership *member, const char *const *topics, size_t count);

/* The answer can be out of date: a frozen process loses its assignment without knowing. */
bool member_holds(Membership *member, const char *topic);

/* Rises whenever the assignment may have changed. */
uint64_t member_epoch(const Membership *member);

/*
 * Asks the coordinator to confirm the assignment, and returns a ticket. Once the ticket is
 * confirmed, the assignment was valid at some moment after this call.
 */
uint64_t member_ask(Membership *member);
bool member_is_confirmed(const Membership *member, uint64_t ticket);
