# The scripts about proof make one change with this, and grade it.
dag_id = "change"
goal { summary = "The change is proved." }

variable "repo" { default = "repo" }
variable "edit" {}
variable "test" { default = "" }
variable "attempts" { default = 1 }
variable "fails_before" { default = true }
variable "already_failing" { default = "refuse" }
variable "changed_expectations" { default = "ask" }
variable "mutants" { default = 0 }
variable "report" { default = "" }
variable "held_out" { default = null }
variable "timeout" { default = 120 }
variable "sandbox" { default = true }

limits { retry_backoff_seconds = 0 }
target { path = var.repo }

node "fix" {
  mutates      = true
  max_attempts = var.attempts
  sandbox      = var.sandbox
  env          = { EDIT = var.edit, TEST = var.test == "" ? "$DEFAULT_TEST" : var.test }
  pass_env     = ["DEFAULT_TEST", "WORK", "GOCACHE", "TAU_TEST_TOOLS"]
  run          = ". \"$WORK/moves.sh\"; eval \"$EDIT\""
  check "tests" {
    run                  = "eval \"$TEST\""
    fails_before         = var.fails_before
    already_failing      = var.already_failing
    changed_expectations = var.changed_expectations
    mutants              = var.mutants
    report               = var.report
    held_out             = var.held_out
    timeout_seconds      = var.timeout
  }
}
