#include "run/tree.h"

share share_of(int64_t count, int64_t parts, int64_t first, int64_t end) {
    int64_t smaller = count / parts, larger_parts = count % parts;
    return (share){first * smaller + min_i64(first, larger_parts),
                   end * smaller + min_i64(end, larger_parts)};
}

share subtree_at(int64_t first, int64_t end, int64_t leaves) {
    int64_t size = 1;
    while (first + size < end && first % (2 * size) == 0 &&
           min_i64(first + 2 * size, leaves) <= end)
        size *= 2;
    return (share){first, min_i64(first + size, leaves)};
}

bool are_siblings(share left, share right, int64_t leaves) {
    return share_size(left) == share_size(right) || right.end == leaves;
}

int tree_depth(int64_t leaves) {
    int depth = 0;
    while (leaves >> depth != 0) depth++;
    return depth;
}
