/* The gradient tree, and who computes which part of it.
 *
 * The leaves are a batch's groups, and a node splits at the largest power of two below its count.
 * Each device takes a run of groups and adds up only whole subtrees of that one tree, so the sum
 * does not depend on how many devices there are. */
#ifndef KEEL_RUN_TREE_H
#define KEEL_RUN_TREE_H

#include "base/common.h"

/* Things [first, end). */
typedef struct share {
    int64_t first, end;
} share;

static inline int64_t share_size(share s) {
    return s.end - s.first;
}

/* Parts [first, end) of `count` things in `parts` nearly equal parts, larger ones first. */
share share_of(int64_t count, int64_t parts, int64_t first, int64_t end);

/* The largest subtree that starts at leaf `first` and ends by `end`, in a tree of `leaves`. */
share subtree_at(int64_t first, int64_t end, int64_t leaves);
/* Whether two neighbouring subtrees, the top two of a stack that is joined as soon as it can be,
 * are the children of one node. */
bool are_siblings(share left, share right, int64_t leaves);
/* The most subtrees that such a stack holds. */
int tree_depth(int64_t leaves);

#endif
