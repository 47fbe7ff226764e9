dag_id = "finished"
goal { summary = "The value is 2." }
limits {
  retry_backoff_seconds = 0
  max_cost_usd          = 1
}
target {
  path          = "repo"
  allowed_paths = ["value", "other"]
}
node "fix" {
  mutates      = true
  max_attempts = 2
  run          = "echo $((4 - TAU_ATTEMPT)) >value; echo '{\"input_tokens\": 10, \"cost_usd\": 0.1}' >>$TAU_USAGE"
  check "two" {
    run          = "grep 2 value || { echo not yet; false; }"
    fails_before = true
  }
}
node "items" {
  depends_on = ["fix"]
  for_each   = ["a", "b"]
  max_attempts = 2
  inputs     = { name = each.value }
  run        = "echo $TAU_IN_NAME >$TAU_ARTIFACT_DIR/name; echo '{\"n\": 1.50}' >$TAU_OUTPUT"
}
node "later" {
  depends_on = ["fix"]
  mutates    = true
  run        = "touch other"
  max_attempts = 2
}
node "both" {
  depends_on = ["items", "later"]
  join { policy = "all_success" }
}
node "gate" {
  executor   = "human"
  depends_on = ["both"]
}
edge {
  from = "gate"
  to   = "fix"
  when = result.status != "PASS"
}
