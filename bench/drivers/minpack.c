/* Fits a dense nonlinear model by least squares, and solves a nonlinear system. */

#include "workload.h"

typedef void residuals(int *, int *, double *, double *, double *, int *, int *);
typedef void equations(int *, double *, double *, double *, int *, int *);
void lmder1_(residuals *, int *m, int *n, double *x, double *f, double *jacobian, int *rows,
             double *tolerance, int *info, int *pivots, double *work, int *work_size);
void hybrj1_(equations *, int *n, double *x, double *f, double *jacobian, int *rows,
             double *tolerance, int *info, double *work, int *work_size);

static double *model, *observed, *fit, *root, *values, *jacobian, *work;
static int *pivots, points, unknowns, work_size;

void prepare(int variant) {
  points = 400 + 30 * variant;
  unknowns = 150 - 7 * variant;
  work_size = unknowns * (unknowns + 13) + points;
  model = random_doubles(points * unknowns);
  observed = random_doubles(points);
  for (int i = 0; i < unknowns; i++)
    model[i * points + i] += 12;
  fit = allocate(unknowns * sizeof *fit), root = allocate(unknowns * sizeof *root);
  values = allocate(points * sizeof *values);
  jacobian = allocate(points * unknowns * sizeof *jacobian);
  work = allocate(work_size * sizeof *work);
  pivots = allocate(unknowns * sizeof *pivots);
}

/* model * (x + x^3) - observed, or its derivatives. */
static void evaluate(int *m, int *n, double *x, double *f, double *slopes, int *rows, int *wanted) {
  for (int i = 0; *wanted == 1 && i < *m; i++)
    f[i] = -observed[i];
  for (int j = 0; j < *n; j++) {
    double value = x[j] + x[j] * x[j] * x[j], slope = 1 + 3 * x[j] * x[j];
    for (int i = 0; i < *m; i++)
      if (*wanted == 1)
        f[i] += model[j * points + i] * value;
      else
        slopes[j * *rows + i] = model[j * points + i] * slope;
  }
}

static void evaluate_square(int *n, double *x, double *f, double *slopes, int *rows, int *wanted) {
  evaluate(n, n, x, f, slopes, rows, wanted);
}

void run(void) {
  double tolerance = 1e-8;
  int info;
  for (int i = 0; i < unknowns; i++)
    fit[i] = root[i] = 0.1;
  lmder1_(evaluate, &points, &unknowns, fit, values, jacobian, &points, &tolerance, &info, pivots,
          work, &work_size);
  require(info >= 1 && info <= 4, "the fit");
  hybrj1_(evaluate_square, &unknowns, root, values, jacobian, &unknowns, &tolerance, &info, work,
          &work_size);
  require(info == 1, "the solve");
}

void finish(void) {
  checksum(fit, unknowns * sizeof *fit);
  checksum(root, unknowns * sizeof *root);
}
