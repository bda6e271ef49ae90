/* A matrix product, a least-squares solve and a stencil. */

#include "eigen_kernels.h"
#include "workload.h"

#include <string.h>

static float *a, *b, *product, *grid;
static double *samples, *solution;
static int n;

void prepare(int variant) {
  n = 320 + 24 * variant;
  a = random_floats(n * n), b = random_floats(n * n);
  product = allocate(n * n * sizeof *product);
  grid = random_floats(n * n);
  samples = random_doubles(n * n);
  solution = allocate(n * sizeof *solution);
}

void run(void) {
  multiply(n, a, b, product);
  memcpy(solution, samples, n * sizeof *solution);
  solve_ridge(n, samples, solution);
  diffuse(n, grid, 100);
}

void finish(void) {
  checksum(product, n * n * sizeof *product);
  checksum(solution, n * sizeof *solution);
  checksum(grid, n * n * sizeof *grid);
}
