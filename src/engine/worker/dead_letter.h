/*
 * Copies rejected events to their dead-letter topics, from a thread of its own. An event may arrive
 * there twice after a crash, but is never left out. It outlasts graphs.
 */
#pragma once

#include "engine/graph/graph.h"

typedef struct DeadLetterSender DeadLetterSender;

/* `wakeup` rings when dead_letter_poll has something to do. */
DeadLetterSender *dead_letter_sender_new(const Config *config, Wakeup *wakeup);
void dead_letter_sender_free(DeadLetterSender *sender);

/* Call it every turn. Returns whether it has changed state that a checkpoint should have. */
bool dead_letter_poll(DeadLetterSender *sender, Graph *graph, int64_t now_ms);

bool dead_letter_is_sending(const DeadLetterSender *sender);
