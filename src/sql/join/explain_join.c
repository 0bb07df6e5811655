/* Prints a join node for plan_explain. */
#include "sql/planner.h"

static const char *side_name(size_t side)
{
    return side == JOIN_LEFT_INPUT ? "left" : "right";
}

void explain_join_heading(const PlanNode *plan, Buf *out)
{
    static const char *const names[] = {
        [JOIN_INNER] = "Inner",   [JOIN_LEFT] = "Left", [JOIN_FULL] = "Full", [JOIN_SEMI] = "Semi",
        [JOIN_SINGLE] = "Single", [JOIN_ANTI] = "Anti", [JOIN_MARK] = "Mark",
    };
    const Join *join = plan->join;
    if (join->kind == JOIN_INNER && join->key_count == 0 && !join->residual) {
        buf_put_str(out, "Cross join");
        return;
    }
    buf_printf(out, "%s join on ", names[join->kind]);
    expr_format(join->condition, &join->pair, out);
}

static void put_side(const PlanNode *plan, size_t side, Buf *out)
{
    const Join *join = plan->join;
    const Schema *input = &plan->inputs[side]->schema;
    const bool *stored = join->stored + (side ? plan->inputs[JOIN_LEFT_INPUT]->schema.count : 0);
    buf_printf(out, "state: the %s rows (", side_name(side));
    for (size_t i = 0, listed = 0; i < input->count; i++) {
        if (!stored[i])
            continue;
        buf_put_str(out, listed++ ? ", " : "");
        expr_format(&(Expr){ .kind = EXPR_COLUMN, .type = input->columns[i].type, .column = i },
                    input, out);
    }
    buf_put_str(out, ")");
    for (size_t i = 0; i < join->key_count; i++) {
        buf_put_str(out, i ? ", " : " by ");
        expr_format(join->keys[i].sides[side], input, out);
    }
    if (join->ranges[side].order) {
        buf_put_str(out, " in order of ");
        expr_format(join->ranges[side].order, input, out);
    }
    if (join->residual && join_counts_matches(join->kind, side))
        buf_put_str(out, ", each with a count of its matches");
}

void explain_join_state(const PlanNode *plan, int indent, Buf *out)
{
    for (size_t side = 0; side < JOIN_INPUTS; side++) {
        buf_printf(out, "\n%*s", indent, "");
        put_side(plan, side, out);
    }
}
