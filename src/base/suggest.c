/*
 * Ranks names by an edit distance that ignores case, and counts swapping two adjacent letters as
 * one edit.
 */
#include "freshet/base/suggest.h"

#include <ctype.h>

enum { LONGEST_NAME = 64 };

static bool same_letter(char a, char b)
{
    return tolower((unsigned char)a) == tolower((unsigned char)b);
}

static size_t edit_distance(const char *a, size_t a_len, const char *b, size_t b_len)
{
    uint8_t edits[LONGEST_NAME + 1][LONGEST_NAME + 1] = { 0 };
    for (size_t i = 0; i <= a_len; i++) {
        for (size_t j = 0; j <= b_len; j++) {
            if (i == 0 || j == 0) {
                edits[i][j] = (uint8_t)(i + j);
                continue;
            }
            int best = MIN(edits[i - 1][j], edits[i][j - 1]) + 1;
            best = MIN(best, edits[i - 1][j - 1] + !same_letter(a[i - 1], b[j - 1]));
            if (i > 1 && j > 1 && same_letter(a[i - 1], b[j - 2]) &&
                same_letter(a[i - 2], b[j - 1]))
                best = MIN(best, edits[i - 2][j - 2] + 1);
            edits[i][j] = (uint8_t)best;
        }
    }
    return edits[a_len][b_len];
}

void suggestion_offer(Suggestion *suggestion, const char *candidate)
{
    size_t typed_len = strlen(suggestion->typed);
    size_t candidate_len = strlen(candidate);
    if (typed_len > LONGEST_NAME || candidate_len > LONGEST_NAME)
        return;
    size_t distance = edit_distance(suggestion->typed, typed_len, candidate, candidate_len);
    bool near = distance <= MAX(typed_len, candidate_len) * 2 / 5;
    if (near && (!suggestion->best || distance < suggestion->distance)) {
        suggestion->best = candidate;
        suggestion->distance = distance;
    }
}

bool suggestion_hint(const Suggestion *suggestion, Error *err)
{
    if (suggestion->best)
        error_hint(err, "Did you mean \"%s\"?", suggestion->best);
    return suggestion->best != NULL;
}
