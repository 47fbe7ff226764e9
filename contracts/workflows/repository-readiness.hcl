dag_id = "repository-readiness"

variable "goal" {
  default     = "Determine whether this checkout is ready for focused work."
  description = "What the run is for."
}
variable "repo" {
  type        = string
  description = "The checkout."
}
variable "require_clean" {
  default     = false
  description = "Any changed or untracked file blocks."
}

goal { summary = var.goal }

node "inspect-repository" {
  executor   = "repository"
  idempotent = true
  config     = { step = "inspect", path = var.repo }
}

node "validate-readiness" {
  executor   = "repository"
  depends_on = ["inspect-repository"]
  idempotent = true
  export     = true # the report, if it is NOT_READY
  config     = { step = "validate", require_clean = var.require_clean }
}

node "publish-readiness" {
  executor          = "repository"
  depends_on        = ["validate-readiness"]
  idempotent        = true
  export            = true
  config            = { step = "report" }
  required_evidence = ["repository-readiness.json", "repository-readiness.md"]
}
