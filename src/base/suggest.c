#include "base/suggest.h"

#include <string.h>

enum { LONGEST_WORD = 32, SHORTEST_PREFIX = 3 };

static int folded(char c) {
    if (c == '-' || c == ' ') return '_';
    return c >= 'A' && c <= 'Z' ? c - 'A' + 'a' : c;
}

static size_t least(size_t a, size_t b) {
    return a < b ? a : b;
}

/* The fewest insertions, deletions, replacements and swaps of neighbours that turn a into b. */
static size_t edit_distance(const char *a, size_t m, const char *b, size_t n) {
    size_t d[LONGEST_WORD + 1][LONGEST_WORD + 1] = {{0}};
    for (size_t i = 0; i <= m; i++) d[i][0] = i;
    for (size_t j = 0; j <= n; j++) d[0][j] = j;
    for (size_t i = 1; i <= m; i++) {
        for (size_t j = 1; j <= n; j++) {
            size_t replace = d[i - 1][j - 1] + (folded(a[i - 1]) != folded(b[j - 1]));
            d[i][j] = least(replace, least(d[i - 1][j], d[i][j - 1]) + 1);
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                d[i][j] = least(d[i][j], d[i - 2][j - 2] + 1);
        }
    }
    return d[m][n];
}

void suggestion_offer(suggestion *s, const char *spelling, const char *answer) {
    size_t m = strlen(s->word);
    size_t n = strlen(spelling);
    if (m > LONGEST_WORD || n > LONGEST_WORD) return;
    size_t distance = edit_distance(s->word, m, spelling, n);
    size_t shorter = least(m, n);
    bool is_typo = distance <= (shorter + 1) / 3;
    bool is_prefix = shorter >= SHORTEST_PREFIX && strncmp(s->word, spelling, shorter) == 0;
    if ((is_typo || is_prefix) && (!s->best || distance < s->distance)) {
        s->best = answer;
        s->distance = distance;
    }
}
