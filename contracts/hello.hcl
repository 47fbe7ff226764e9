# Counts the lines of each contract in this folder, side by side, and adds them
# up in a report. It needs no model, server or settings.
dag_id = "hello"

goal {
  summary = "There is a report on the size of the example contracts."
}

node "count" {
  for_each = glob("*.hcl")
  inputs   = { file = each.value }
  run      = <<-EOT
    wc -l "$TAU_IN_FILE" > "$TAU_ARTIFACT_DIR/lines.txt"
  EOT

  required_evidence = ["lines.txt"]
}

node "report" {
  depends_on = ["count"]
  run        = <<-EOT
    sort -rn "$TAU_DEPS_DIR"/count/*/lines.txt |
      awk '{ print; total += $1 } END { print total, "total" }' |
      tee "$TAU_ARTIFACT_DIR/report.txt"
  EOT

  required_evidence = ["report.txt"]

  # The runner grades the report itself, whatever the node claims.
  check "adds-up" {
    run = <<-EOT
      grep -qx "$(cat ./*.hcl | wc -l | tr -d ' ') total" "$TAU_ARTIFACT_DIR/report.txt"
    EOT
  }
}
