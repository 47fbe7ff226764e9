# A draft goes round until its review passes, and then waits for a person.
dag_id: review-loop
goal:
  summary: The release note mentions the version.
variables:
  - name: version
    default: "1.0"
nodes:
  - id: draft
    max_attempts: 3
    inputs:
      version: var.version
      sent_back: node.review != null
    run: |
      note="A new release."
      if [ "$TAU_IN_SENT_BACK" = true ]; then note="Release $TAU_IN_VERSION is out."; fi
      echo "$note" > "$TAU_ARTIFACT_DIR/note.txt"
    required_evidence: [note.txt]
  - id: review
    max_attempts: 3
    depends_on: [draft]
    inputs:
      version: var.version
    run: grep -F "$TAU_IN_VERSION" "$TAU_DEPS_DIR/draft/note.txt"
  - id: sign-off
    executor: human
edges:
  - from: review
    to: draft
    when: result.status == "FAIL"
  - from: review
    to: sign-off
    when: result.status == "PASS"
