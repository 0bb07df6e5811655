/*
 * Within one run of the connector no event comes twice, so a table's part is whole when its count
 * reaches the END's. After a crash the next run resumes in mid-transaction; it may number the rest
 * from 1 again, and send an END that counts only those. Then only the newest run's events are
 * counted. They must run without a gap up to the END's number, and since all that came before them
 * was acknowledged by Kafka, it is enough to have read each partition to where it then ended.
 */
#include "completeness.h"

static bool runs_up_to(const Count *count, uint64_t last)
{
    if (count->run == 0 && count->has_repeats)
        return count->highest >= last;
    return last == 0 ||
           (count->highest == last && count->count == count->highest - count->lowest + 1);
}

static void review_table(Review *review, const Transaction *transaction, Due due,
                         const Count *count)
{
    bool is_renumbered = transaction->begin_count > 1;
    review->expected += due.count;
    review->has_matched |= count->count > 0;
    review->is_exact &= count->count == due.count && count->highest == due.count;
    if (!is_renumbered && count->count > due.count)
        return;
    if ((is_renumbered || transaction->ended_again || count->has_repeats) &&
        (runs_up_to(count, due.count) || runs_up_to(count, due.recount)))
        return;
    if (count->count > due.count ||
        __builtin_add_overflow(review->missing, due.count - count->count, &review->missing))
        review->missing = UINT64_MAX;
}

static bool is_listed(const Transaction *transaction, const Count *count)
{
    for (size_t i = 0; i < transaction->due_count; i++) {
        if (count_is_of(count, transaction->dues[i].collection))
            return true;
    }
    return false;
}

static const Count *find_count(const CensusCounts *counts, uint64_t collection)
{
    for (size_t i = 0; i < counts->table_count; i++) {
        if (count_is_of(&counts->tables[i], collection))
            return &counts->tables[i];
    }
    return NULL;
}

Review review_transaction(const Transaction *transaction, size_t source, const CensusCounts *counts,
                          const TopicTables *tables)
{
    Review review = { .is_exact = transaction->begin_count <= 1 };
    const Count nothing = { 0 }, *unlisted = NULL;
    for (size_t i = 0; i < counts->table_count; i++) {
        review.seen += counts->tables[i].count;
        if (!is_listed(transaction, &counts->tables[i]))
            unlisted = &counts->tables[i];
    }
    for (size_t i = 0; i < transaction->due_count; i++) {
        const Due *due = &transaction->dues[i];
        /* A table with several sources is listed once for each. */
        bool is_named = due->source == source;
        while (i + 1 < transaction->due_count &&
               transaction->dues[i + 1].collection == due->collection)
            is_named |= transaction->dues[++i].source == source;
        const Count *count = find_count(counts, due->collection);
        /* Events that name no table, or spell it otherwise, are of the one that the source names.
         */
        if (!count && is_named) {
            count = unlisted ? unlisted : &nothing;
            unlisted = NULL;
        }
        Presence presence = count ? PRESENCE_HERE : topic_tables_find(tables, due->collection);
        if (presence == PRESENCE_HERE)
            review_table(&review, transaction, *due, count ? count : &nothing);
        review.has_unknown |= presence == PRESENCE_UNKNOWN && due->source == NO_SOURCE;
    }
    review.has_unlisted = unlisted != NULL;
    review.is_exact &= !review.has_unlisted && !review.has_unknown;
    return review;
}
