# The trust scripts make one change with this, and check it. Its set-up is what they write to setup.sh.
dag_id = "try"
goal { summary = "The value is two." }

variable "edit" { default = "echo 2 >value" }
variable "check" { default = "true" }
variable "setup_inputs" { default = [] }
variable "include" { default = [] }
variable "readable" { default = [] }
variable "writable" { default = [] }
variable "attempts" { default = 1 }

limits {
  retry_backoff_seconds = 0
}

target {
  path         = "repo"
  setup        = file("setup.sh")
  setup_inputs = var.setup_inputs
  include      = var.include
}

node "n" {
  mutates      = true
  max_attempts = var.attempts
  readable     = var.readable
  writable     = var.writable
  pass_env     = ["WORK"]
  inputs       = { edit = var.edit, check = var.check }
  run          = "eval \"$TAU_IN_EDIT\""
  check "c" { run = "eval \"$TAU_IN_CHECK\"" }
}
