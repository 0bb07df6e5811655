/*
 * Joins a consumer group in order to be assigned flows. Each flow has an assignment topic, which is
 * empty and has one partition, so Kafka's coordinator decides which member gets it. A background
 * thread keeps the membership alive.
 */
#pragma once

#include "freshet/base/queue.h"
#include "freshet/catalog/config.h"

typedef struct GroupMember GroupMember;

/* `wakeup` is signalled when the assignment has changed, or has been confirmed. */
GroupMember *member_new(const KafkaConfig *config, const char *group, Wakeup *wakeup, Error *err);

/* Leaves the group, so that other members get its assignment topics at once. */
void member_free(GroupMember *member);

/* Replaces the list of all assignment topics. Those that do not exist are created. */
void member_subscribe(GroupMember *member, const char *const *topics, size_t count);

/* The answer can be out of date: a frozen process loses its assignment without knowing. */
bool member_is_assigned(GroupMember *member, const char *topic);

/* Rises whenever the assignment may have changed. */
uint64_t member_epoch(const GroupMember *member);

/*
 * Asks the coordinator to confirm the assignment, and returns a ticket. Once the ticket is
 * confirmed, the assignment was valid at some moment after this call.
 */
uint64_t member_request_confirmation(GroupMember *member);
bool member_is_confirmed(const GroupMember *member, uint64_t ticket);
