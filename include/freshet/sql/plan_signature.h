/*
 * Describes a plan in a way that stays the same while its sources change in columns that it does
 * not read, and when columns are renamed.
 */
#pragma once

#include "freshet/sql/plan.h"

/*
 * Plans that compute or store anything differently give different text, as with plan_explain. The
 * names of the result's columns do not show.
 */
void plan_signature(const PlanNode *plan, Buf *out);

/*
 * Whether the node is in every plan that has the signature of its own. Those nodes come in the same
 * order in plan_list. The others are projections and scans, which store no rows.
 */
static inline bool plan_node_is_essential(const PlanNode *node)
{
    return node->kind != PLAN_SCAN && node->kind != PLAN_PROJECT;
}
