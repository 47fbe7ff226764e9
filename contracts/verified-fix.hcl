# Lets any command change a repository, and keeps the change only if a test
# that failed without it passes with it.
#
#   tau-run run contracts/verified-fix.hcl --var repo=$HOME/parser \
#     --var 'agent=my-agent "Make the parser accept CRLF"' --var 'test=go test ./...'
dag_id = "verified-fix"

goal {
  summary = "A failing test passes."
}

variable "repo" {
  description = "The repository, as an absolute path or from this folder."
}

variable "agent" {
  description = "The command that makes the change. TAU_INPUT tells it why its last attempt failed."
}

variable "test" {
  description = "The command that must fail before the change and pass after it."
}

target {
  path = var.repo
}

node "fix" {
  agent        = "coder"
  mutates      = true
  max_attempts = 2
  env          = { AGENT = var.agent, TEST = var.test }
  run          = "eval \"$AGENT\""

  check "tests" {
    run          = "eval \"$TEST\""
    fails_before = true
  }
}
