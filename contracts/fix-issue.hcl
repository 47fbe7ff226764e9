# One agent fixes an issue, a test that failed before proves it, another
# model reviews it, and then a person decides.
#
#   tau-run run contracts/fix-issue.hcl --var repo=$HOME/parser \
#     --var "issue=$(gh issue view 47)" --var 'test=go test ./...'
dag_id = "fix-issue"

goal {
  summary = "Fix this issue: ${var.issue}"
}

variable "repo" {
  description = "The repository, as an absolute path or from this folder."
}

variable "issue" {
  description = "What is wrong, in words."
}

variable "test" {
  description = "The command that runs the tests."
}

variable "tests" {
  description = "Where tests, their data and their support code are. Without it, each language's conventions say."
  type        = list(string)
  default     = []
}

variable "writer" {
  default = "claude"
}

variable "reviewer" {
  default = "codex"
}

target {
  path = var.repo
}

limits {
  deadline = "4h"
}

node "fix" {
  executor     = "agent"
  mutates      = true
  max_attempts = 3
  env          = { TEST = var.test }
  config {
    preset = var.writer
    task   = "Fix the issue in the goal. Add a test that fails without the fix. The tests run with: ${var.test}"
  }

  check "tests" {
    run             = "eval \"$TEST\""
    fails_before    = true
    already_failing = "excuse"
    tests           = var.tests
  }
}

node "review" {
  executor     = "agent"
  depends_on   = ["fix"]
  max_attempts = 3
  config {
    preset = var.reviewer
    task   = "Review the change. Does it fix the issue at its cause, and does the new test really test that?"
  }
}

node "sign-off" {
  executor = "human"
}

edge {
  from = "review"
  to   = "fix"
  when = result.status == "REVISE"
}

edge {
  from = "review"
  to   = "sign-off"
  when = result.status == "PASS"
}
