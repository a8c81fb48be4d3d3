# One entry of each kind, on built-in data. Copy this file and name your own, by paths relative to the copy.
version: 1
schedules:
  - name: hourly-check
    interval: 3600
    compare: {data: wine, methods: [wstar, whitened], folds: 5}

  - name: nightly-model
    cron: "30 2 * * *"
    timezone: Europe/Paris
    train: {data: wine, method: whitened}

  - name: weekly-sweep
    cron: "0 6 * * MON"
    timezone: America/New_York
    sweep:
      datasets: [wine, spiral]
      methods: {wstar: {keep: [0.5, 0.9]}, svm: {C: [1, 10]}}
      folds: 5

  # This one writes files, so it needs a folder of your own.
  # - name: daily-scores
  #   cron: "0 7 * * *"
  #   predict: {model: "models:/nightly-model@champion", data: exports/, out: "scores/{date}.csv", explain: 2}
