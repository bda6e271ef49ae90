/* Matrix products in both precisions, a triangular solve, and matrix-vector work. */

#include "workload.h"

#include <gsl_cblas.h>

static float *a, *b, *c;
static double *x, *y, *z, *vector;
static int n;

void prepare(int variant) {
  n = 320 + 24 * variant;
  a = random_floats(n * n), b = random_floats(n * n), c = random_floats(n * n);
  x = random_doubles(n * n), y = random_doubles(n * n), z = random_doubles(n * n);
  vector = random_doubles(n);
  /* A dominant diagonal keeps the solve well conditioned. */
  for (int i = 0; i < n; i++)
    x[i * n + i] += n;
}

void run(void) {
  cblas_sgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, a, n, b, n, 0, c, n);
  cblas_sgemm(CblasRowMajor, CblasTrans, CblasNoTrans, n, n, n, 1, b, n, a, n, 0.5f, c, n);
  cblas_dgemm(CblasRowMajor, CblasNoTrans, CblasNoTrans, n, n, n, 1, x, n, y, n, 0, z, n);
  cblas_dtrsm(CblasRowMajor, CblasLeft, CblasLower, CblasNoTrans, CblasNonUnit, n, n / 4, 1, x, n,
              z, n);
  for (int i = 0; i < 16; i++) {
    cblas_dgemv(CblasRowMajor, CblasTrans, n, n, 1e-3, y, n, z + i * n, 1, 0, vector, 1);
    cblas_dger(CblasRowMajor, n, n, 1e-3, vector, 1, y + i * n, 1, z, n);
  }
}

void finish(void) {
  checksum(c, n * n * sizeof *c);
  checksum(z, n * n * sizeof *z);
}
