/*
 * A member of a consumer group, which shares out tokens. A token is an empty topic of one
 * partition, so Kafka's coordinator decides who holds it. A thread of its own keeps the membership
 * alive.
 */
#pragma once

#include "freshet/base/queue.h"
#include "freshet/catalog/config.h"

typedef struct Membership Membership;

/* `wakeup` rings when what it holds has changed, or has been confirmed. */
Membership *member_new(const KafkaConfig *config, const char *group, Wakeup *wakeup, Error *err);

/* Leaves the group, so that others get its tokens at once. */
void member_free(Membership *member);

/* The tokens that there are from now on. Their topics are created if need be. */
void member_want(Membership *member, const char *const *topics, size_t count);

/* As far as it knows: a process that was frozen has lost its tokens without knowing. */
bool member_holds(Membership *member, const char *topic);

/* Rises whenever that may have changed. */
uint64_t member_epoch(const Membership *member);

/* Asks the coordinator. Once the ticket is confirmed, member_holds was true at some later moment.
 */
uint64_t member_ask(Membership *member);
bool member_is_confirmed(const Membership *member, uint64_t ticket);
