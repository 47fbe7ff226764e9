dag_id = "names"
goal { summary = "Deploy only what passed." }
node "fix" {
  agent = "coder"
  run   = "echo 'go test ./... failed'; exit 1"
}
node "deploy-preview" { run = "true" }
edge {
  from = "fix"
  to   = "deploy-preview"
  when = result.status == "PASS"
}
