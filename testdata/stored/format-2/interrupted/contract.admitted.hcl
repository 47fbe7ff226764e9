dag_id = "interrupted"
goal { summary = "Both nodes run." }
node "first" { run = "echo kept >$TAU_ARTIFACT_DIR/note" }
node "second" {
  depends_on = ["first"]
  run        = "grep kept $TAU_DEPS_DIR/first/note; test $TAU_ATTEMPT = 2 || sleep 600"
}
