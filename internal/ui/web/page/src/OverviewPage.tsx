import type { ReactElement } from "react";
import { type Overview, type RunSummary, route, usePolled } from "./api";
import { Badge, Blocker, RunBadge, dollars, look, plural, tally } from "./parts";

const when = (time: string): string => new Date(time).toLocaleString(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });

function Row({ run }: { run: RunSummary }): ReactElement {
  return (
    <li>
      <a className="row" href={route("run", run.name)} data-qid={`run-${run.name}`} title={run.name}>
        <RunBadge status={run.status} />
        <span className="what"><b>{run.dag_id}</b> {run.goal} <code className="dim">{run.vars}</code></span>
        <span className="dim">{run.cost_usd !== null && `${dollars(run.cost_usd)} · `}{when(run.started)}</span>
      </a>
      <Blocker alert={run.alerts[0]} tone={look(run.status).tone} />
    </li>
  );
}

function Section({ title, children }: { title: string; children: ReactElement[] }): ReactElement | null {
  if (children.length === 0) return null;
  return <section data-qid="section"><h2>{title} <span className="dim">{children.length}</span></h2><ul className="rows">{children}</ul></section>;
}

function groups(runs: RunSummary[], key: "batch" | "nonce"): [string, RunSummary[]][] {
  const keys = [...new Set(runs.map((run) => run[key]))].filter(Boolean);
  return keys.map((value) => [value, runs.filter((run) => run[key] === value)]);
}

function Tally({ runs }: { runs: RunSummary[] }): ReactElement {
  return <span>{tally(runs.map((run) => run.status)).map(([status, n]) => <Badge key={status} status={status} word={`${n} ${status === "PASS" ? "passed" : look(status).word}`} />)}</span>;
}

export function OverviewPage(): ReactElement {
  const { data, problem } = usePolled<Overview>("overview", 1500);
  if (!data) return <main><Blocker alert={problem} /></main>;
  const batches = groups(data.runs, "batch").filter(([, runs]) => runs.length > 1);
  const batched = new Set(batches.flatMap(([, runs]) => runs));
  const rows = (statuses: string[]): ReactElement[] =>
    data.runs.filter((run) => statuses.includes(run.status) && (run.status !== "PASS" || (!batched.has(run) && !run.nonce))).map((run) => <Row key={run.name} run={run} />);
  const decisions = rows(["WAITING", "INTERRUPTED"]);
  return (
    <main>
      <Blocker alert={problem} />
      <h1>{decisions.length > 0 ? `${plural(decisions.length, "run")} waiting for you` : "Nothing is waiting for you"}</h1>
      {data.total === 0 && <Blocker tone="idle" alert={{ code: "no_runs", message: "Runs appear here as they start.", next: "tau-run init && tau-run run contract.hcl" }} />}
      <Section title="Needs a decision">{decisions}</Section>
      <Section title="Open alerts">
        {data.alerts.map((alert) => <li key={alert.id}><Blocker alert={{ code: alert.code, node: alert.run_id, message: alert.seen, next: alert.next }} /></li>)}
      </Section>
      <Section title="Running">{rows(["RUNNING"])}</Section>
      <Section title="Blocked or cancelled">{rows(["BLOCKED", "CANCELLED"])}</Section>
      <Section title="Batches">
        {batches.map(([batch, runs]) => (
          <li key={batch}>
            <details>
              <summary data-qid={`batch-${batch}`} title="Show its runs"><b>{runs[0]?.dag_id}</b> {plural(runs.length, "run")} <Tally runs={runs} /></summary>
              <ul className="rows">{runs.map((run) => <Row key={run.name} run={run} />)}</ul>
            </details>
          </li>
        ))}
      </Section>
      <Section title="Questions">
        {groups(data.runs, "nonce").map(([nonce, runs]) => (
          <li key={nonce}>
            <a className="row" href={route("answers", nonce)} data-qid={`answers-${nonce}`} title="Show the answers side by side">
              <span className="badge idle">{plural(runs.length, "seat")}</span><span className="what">{runs[0]?.goal}</span><span className="dim">{when(runs[0]?.started ?? "")}</span>
            </a>
          </li>
        ))}
      </Section>
      <Section title="Passed">{rows(["PASS"])}</Section>
      {data.total > data.runs.length && <p className="dim">{plural(data.total - data.runs.length, "older run")} that ended are left out. Open one with <code>tau-run view RUN</code>.</p>}
    </main>
  );
}
