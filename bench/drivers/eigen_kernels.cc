#include "eigen_kernels.h"

#include <Eigen/Cholesky>
#include <Eigen/Core>

using namespace Eigen;

void multiply(int n, const float *a, const float *b, float *product) {
  MatrixXf::Map(product, n, n).noalias() = MatrixXf::Map(a, n, n) * MatrixXf::Map(b, n, n);
}

void solve_ridge(int n, const double *a, double *b) {
  MatrixXd normal = n * MatrixXd::Identity(n, n);
  normal.selfadjointView<Lower>().rankUpdate(MatrixXd::Map(a, n, n).transpose());
  Map<VectorXd> x(b, n);
  normal.llt().solveInPlace(x);
}

void diffuse(int n, float *grid, int steps) {
  Map<ArrayXXf> heat(grid, n, n);
  ArrayXXf around(n - 2, n - 2);
  auto shifted = [&](int row, int column) { return heat.block(row, column, n - 2, n - 2); };
  for (int step = 0; step < steps; step++) {
    around = shifted(0, 1) + shifted(2, 1) + shifted(1, 0) + shifted(1, 2);
    shifted(1, 1) += 0.2f * (around - 4 * shifted(1, 1));
  }
}
