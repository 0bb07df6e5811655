/*
 * Finds the state that a source is to resume from. That may be the mirror of an earlier definition,
 * which is then converted to the present one.
 */
#pragma once

#include "mirror_layout.h"

/* How a mirror goes on when its source's `topic` has changed. */
typedef struct TopicFollower {
    bool (*can_follow)(Store *store, const char *old_prefix, const char *old_topic,
                       const SourceDef *source);
    void (*adopt)(Store *store, const char *prefix, const char *old_topic);
} TopicFollower;

/*
 * Afterwards the state under `prefix`, which may be empty, has the source's layout. Returns whether
 * a draft or a migration has replaced the mirror, so that its tables must be built.
 */
bool mirror_inherit(Store *store, const SourceDef *source, const char *prefix,
                    TopicFollower topics);

/*
 * The layout of the mirror that has read furthest, among those that a source of this name has in
 * the store. It has no columns if there is none.
 */
MirrorLayout mirror_inherit_layout(Arena *arena, Store *store, const SourceDef *source);
