/* Trains a support vector machine with an RBF kernel on three overlapping classes, and predicts. */

#include "workload.h"

#include <svm.h>

enum { CLASS_COUNT = 3, PAIR_COUNT = CLASS_COUNT * (CLASS_COUNT - 1) / 2 };

static struct svm_problem problem;
static struct svm_parameter parameters = {
    .svm_type = C_SVC, .kernel_type = RBF, .cache_size = 100, .eps = 1e-3, .C = 8, .shrinking = 1};
static int test_count;
static double *decision_values;

static void discard_message(const char *message) {}

void prepare(int variant) {
  int feature_count = 30 - 4 * variant;
  problem.l = 1000 + 130 * variant;
  test_count = problem.l / 2;
  int sample_count = problem.l + test_count;
  problem.x = allocate(sample_count * sizeof *problem.x);
  problem.y = allocate(sample_count * sizeof *problem.y);
  double *centroids = random_doubles(CLASS_COUNT * feature_count);
  double *noise = random_doubles(sample_count * feature_count);
  for (int sample = 0; sample < sample_count; sample++) {
    int label = problem.y[sample] = random_bits() % CLASS_COUNT;
    struct svm_node *node = problem.x[sample] = allocate((feature_count + 1) * sizeof *node);
    for (int feature = 0; feature < feature_count; feature++)
      *node++ = (struct svm_node){feature + 1, centroids[label * feature_count + feature] / 4 +
                                                   noise[sample * feature_count + feature]};
    node->index = -1;
  }
  parameters.gamma = 1.0 / feature_count;
  decision_values = allocate(test_count * PAIR_COUNT * sizeof *decision_values);
  svm_set_print_string_function(discard_message);
  require(!svm_check_parameter(&problem, &parameters), "svm_check_parameter");
}

void run(void) {
  struct svm_model *model = svm_train(&problem, &parameters);
  int correct_count = 0;
  for (int index = 0; index < test_count; index++)
    correct_count +=
        svm_predict_values(model, problem.x[problem.l + index],
                           decision_values + index * PAIR_COUNT) == problem.y[problem.l + index];
  require(correct_count > test_count / 2, "classification");
  svm_free_and_destroy_model(&model);
}

void finish(void) {
  checksum(decision_values, test_count * PAIR_COUNT * sizeof *decision_values);
}
