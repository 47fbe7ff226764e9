dag_id = "durable-repository-qualification"

variable "goal" {
  default     = "Test and build the last commit, and publish the report once a person approves."
  description = "What the run is for."
}
variable "repo" {
  type        = string
  description = "The repository."
}
variable "publish_path" {
  type        = string
  description = "A new or empty folder for the report."
}
variable "test_command" {
  default     = ""
  description = "In place of the detected one."
}
variable "build_command" {
  default     = ""
  description = "In place of the detected one."
}

goal { summary = var.goal }
target { path = var.repo }
limits { max_concurrency = 3 }

node "capture-repository" {
  executor   = "repository"
  idempotent = true
  config     = { step = "capture", path = var.publish_path }
}

node "qualify-documentation" {
  executor   = "repository"
  depends_on = ["capture-repository"]
  idempotent = true
  config     = { step = "documentation" }
}

node "qualify-tests" {
  executor   = "repository"
  depends_on = ["capture-repository"]
  config     = { step = "tests", command = var.test_command }
}

node "qualify-package" {
  executor   = "repository"
  depends_on = ["capture-repository"]
  config     = { step = "package", command = var.build_command }
}

node "reconcile-qualification" {
  executor          = "repository"
  depends_on        = ["capture-repository", "qualify-documentation", "qualify-tests", "qualify-package"]
  idempotent        = true
  export            = true
  config            = { step = "report" }
  required_evidence = ["tests.exit_code:0", "package.exit_code:0", "repository-qualification.json"]
}

node "approve-publication" {
  executor   = "human"
  depends_on = ["reconcile-qualification"]
  context    = { summary = "Publish the report to ${var.publish_path}" }
}

node "publish-qualification" {
  executor   = "repository"
  depends_on = ["reconcile-qualification", "approve-publication"]
  idempotent = true
  config     = { step = "publish", path = var.publish_path }
}

node "finalize-qualification" {
  executor          = "repository"
  depends_on        = ["publish-qualification"]
  idempotent        = true
  config            = { step = "finalize", path = var.publish_path }
  required_evidence = ["publication-ledger.json"]
}
