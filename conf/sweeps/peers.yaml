# The closed-form networks beside the usual classifiers. Copy this file, and list your own tables:
#
#   datasets:
#     - tables/*.csv
#     - {data: visits.xlsx, label: outcome, group: patient, drop: [notes]}
version: 1
datasets: [wine, spiral, cancer, car]
methods: [whitened, wstar, svm, forest, boosting]
folds: 5
time_limit: 600
