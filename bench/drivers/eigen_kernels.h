/* Eigen is all headers, so these instantiations stand for its library. Matrices are n by n. */

#ifdef __cplusplus
extern "C" {
#endif

void multiply(int n, const float *a, const float *b, float *product);
/* Solves (a'a + nI) x = b in place of b. */
void solve_ridge(int n, const double *a, double *b);
/* Runs the heat equation on the interior of `grid`. */
void diffuse(int n, float *grid, int steps);

#ifdef __cplusplus
}
#endif
