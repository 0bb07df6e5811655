/*
 * Sends dead letters: copies the events that sources have rejected to their dead-letter topics,
 * from a thread of its own. After a crash an event may arrive there twice. An event that a user
 * skips is not sent if its source has no dead-letter topic and does not tolerate errors. The sender
 * outlasts graphs.
 *
 * source/rejected_events.h keeps the list of the events to send.
 */
#pragma once

#include "engine/graph/graph.h"

typedef struct DeadLetterSender DeadLetterSender;

/* `wakeup` is signalled when dead_letter_poll has something to do. */
DeadLetterSender *dead_letter_sender_new(const Config *config, Wakeup *wakeup);
void dead_letter_sender_free(DeadLetterSender *sender);

/* Call it every turn. Returns whether it has changed state that a checkpoint should have. */
bool dead_letter_poll(DeadLetterSender *sender, Graph *graph, int64_t now_ms);

bool dead_letter_is_sending(const DeadLetterSender *sender);
