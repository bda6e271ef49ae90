"""A loop whose AVX2 clone GCC 12.2 miscompiles by ignoring the permutation of masked loads."""

CROSSED_LOADS = """
static inline int shape(int x) { return ((x * x + 9) * x + 2) * x / 5; }
void cross(int *restrict to, const int *restrict from, const int *restrict live, int n) {
    for (int i = 0; i < n; i++) {
        int left = live[2 * i] ? from[2 * i + 1] : 0, right = live[2 * i + 1] ? from[2 * i] : 0;
        to[2 * i] = shape(left + live[2 * i]);
        to[2 * i + 1] = shape(right + live[2 * i + 1]);
    }
}
void square(int *a) { for (int i = 0; i < 4096; i++) a[i] *= a[i]; }
"""
