import type { ReactElement } from "react";
import { changed } from "../address";
import { Badge } from "../parts/Badge";
import { Fold } from "../parts/Fold";
import { Code, Markdown } from "../parts/Markdown";
import type { Attempt, Check, Evidence } from "../types";
import { cost, joined, lastPart, plural } from "../words";
import { FileView } from "./FileView";
import { DecisionLine } from "./Standing";

/** The tests count for more than the exit code. A run that has a summary of them was accepted, whatever it was excused. */
function outcomeOf({ exit_code, results = {}, tests }: Check): { passed: boolean; ended: string } {
  const failures = (results.failed ?? 0) + (results.unbuilt ?? 0) + (results.unfinished ?? 0);
  if (tests) return { passed: true, ended: "passed" };
  if (exit_code === null) return { passed: false, ended: "did not finish" };
  if (failures > 0) return { passed: false, ended: `${plural(failures, "test")} failed` };
  return exit_code === 0 ? { passed: true, ended: "passed" } : { passed: false, ended: `failed, exit ${exit_code}` };
}

const phases = { before: "without the change", after: "after the work", final: "on the final tip" };

function CheckFold({ run, check }: { run: string; check: Check }): ReactElement {
  const { passed, ended } = outcomeOf(check);
  const status = passed ? "PASS" : "FAIL";
  const title = (
    <>
      <Badge status={check.phase === "before" ? "SKIPPED" : status} word={ended} /> <b>{check.name}</b> {phases[check.phase]}
    </>
  );
  return (
    <Fold qid={`check-${check.name}-${check.phase}`} title={title} open={!passed && check.phase !== "before"}>
      <pre>$ {check.command}</pre>
      {check.log?.path && <FileView run={run} path={check.log.path} />}
    </Fold>
  );
}

export function Checks({ run, checks }: { run: string; checks: Check[] }): ReactElement | null {
  if (checks.length === 0) return null;
  return (
    <>
      <h3>Checks</h3>
      {checks.map((check, i) => (
        <CheckFold key={i} run={run} check={check} />
      ))}
    </>
  );
}

const statusOfEvidence = { verified: "PASS", claimed: "WAITING", changed: "FAIL" };

function EvidenceFold({ run, item }: { run: string; item: Evidence }): ReactElement {
  const name = item.name ?? item.kind;
  return (
    <Fold
      qid={`evidence-${name}`}
      title={
        <>
          <Badge status={statusOfEvidence[item.state]} word={item.state} /> {name}
        </>
      }
    >
      {item.path ? <FileView run={run} path={item.path} /> : <p className="dim">The node named this, and gave no file.</p>}
    </Fold>
  );
}

interface Props {
  run: string;
  task: string;
  attempt: Attempt;
  isPast: boolean;
  open: boolean;
}

function Logs({ run, attempt: { logs, status, answer }, isPast }: Props): ReactElement {
  const none =
    isPast && status === "RUNNING"
      ? "Its lines have no times, so they are shown from the moment at which it ended."
      : "Nothing was printed.";
  return (
    <>
      <h3>Logs</h3>
      {logs.length === 0 && (
        <p className="dim" data-qid="no-logs">
          {none}
        </p>
      )}
      {logs.map((path) => {
        const isTranscript = answer !== "" && lastPart(path) === "stdout.log";
        return (
          <Fold
            key={path}
            qid={`log-${lastPart(path)}`}
            open={status !== "PASS" || isTranscript}
            title={isTranscript ? "Transcript" : lastPart(path)}
          >
            <FileView run={run} path={path} isLive={status === "RUNNING"} />
          </Fold>
        );
      })}
    </>
  );
}

export function AttemptFold(props: Props): ReactElement {
  const { run, task, attempt, open } = props;
  const { result, started, ended } = attempt;
  const change = result?.change;
  const took = ended && `${((Date.parse(ended) - Date.parse(started)) / 1000).toFixed(1)} s`;
  const facts = joined(took, cost(attempt.usage), attempt.fallback_seat && `on the seat ${attempt.fallback_seat}`);
  const title = (
    <>
      <b>Attempt {attempt.number}</b> <Badge status={attempt.status} /> <span className="dim">{facts}</span>
    </>
  );
  return (
    <Fold qid={`attempt-${attempt.number}`} open={open} title={title}>
      {(result?.code || (result?.summary && !attempt.answer)) && (
        <p className="prose">
          {result.code && <code className="code">{result.code}</code>} {result.summary}
        </p>
      )}
      {attempt.answer && <Markdown text={attempt.answer} />}
      {attempt.decision && <DecisionLine decision={attempt.decision} />}
      <Checks run={run} checks={result?.checks ?? []} />
      {change && (
        <>
          <h3>Change</h3>
          <p>
            <a
              className="link"
              data-qid="attempt-change"
              href={changed({ tab: "", change: `${task}, attempt ${attempt.number}` }, ["run", run])}
            >
              {plural(change.files, "file")} +{change.insertions} −{change.deletions}
            </a>
            {change.restored && `. Pinned, and so put back: ${change.restored.join(", ")}`}
          </p>
        </>
      )}
      {attempt.evidence.length > 0 && <h3>Evidence</h3>}
      {attempt.evidence.map((item, i) => (
        <EvidenceFold key={i} run={run} item={item} />
      ))}
      {attempt.more_evidence > 0 && <p className="dim">and {attempt.more_evidence} more</p>}
      {attempt.output && (
        <Fold qid="output" title="Output, as the node gave it">
          <pre data-qid="output-text">
            <Code text={attempt.output} name="json" />
          </pre>
        </Fold>
      )}
      <Logs {...props} />
    </Fold>
  );
}
