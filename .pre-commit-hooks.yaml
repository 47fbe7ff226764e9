# These run the tau-run that is on PATH. Add args: [--fail-on, error] to make one a gate.
- id: tau-run-pre-commit
  name: tau-run review of what is staged
  entry: tau-run hook run pre-commit
  language: system
  stages: [pre-commit]
  pass_filenames: false
  always_run: true
  verbose: true
- id: tau-run-pre-push
  name: tau-run review of what is pushed
  entry: tau-run hook run pre-push
  language: system
  stages: [pre-push]
  pass_filenames: false
  always_run: true
  verbose: true
- id: tau-run-post-commit
  name: tau-run review in the background
  entry: tau-run hook run post-commit
  language: system
  stages: [post-commit]
  pass_filenames: false
  always_run: true
