import { type ReactElement, type ReactNode, useLayoutEffect, useRef, useState } from "react";
import { type Alert, type Attempt, type Check, type GraphNode, type NodeDetail, route, runPath, usePolled } from "./api";
import { Badge, Blocker, cost, look, plural } from "./parts";

function lineClass(line: string): string | undefined {
  return /^(diff |index |\+\+\+ |--- |@@)/.test(line) ? "dim" : { "+": "added", "-": "removed" }[line.charAt(0)];
}

function FileText({ run, path, live }: { run: string; path: string; live?: boolean }): ReactElement {
  const { data, problem } = usePolled<{ text: string; left_out: number }>(`${runPath(run)}/file?path=${encodeURIComponent(path)}`, live ? 500 : 0);
  const box = useRef<HTMLPreElement>(null);
  const following = useRef(path.endsWith(".log"));
  useLayoutEffect(() => void (following.current && box.current?.scrollTo(0, box.current.scrollHeight)), [data]);
  if (!data) return <Blocker alert={problem} />;
  return (
    <>
      <pre ref={box} tabIndex={0} data-qid="file-text" onScroll={({ currentTarget: el }) => void (following.current = el.scrollTop + el.clientHeight > el.scrollHeight - 8)}>
        {path.endsWith(".patch") ? data.text.trimEnd().split("\n").map((line, i) => <div key={i} className={lineClass(line)}>{line || " "}</div>) : data.text || "(empty)"}
      </pre>
      {data.left_out > 0 && <p className="dim">{plural(data.left_out, "more byte")} in {path}</p>}
    </>
  );
}

/** Fold fetches what is in it only once it is open. */
function Fold({ title, qid, open = false, children }: { title: ReactNode; qid: string; open?: boolean; children: ReactNode }): ReactElement {
  const [isOpen, setOpen] = useState(open);
  return (
    <details open={isOpen} onToggle={(event) => event.target === event.currentTarget && setOpen(event.currentTarget.open)}>
      <summary data-qid={qid} title="Show or hide">{title}</summary>
      {isOpen && children}
    </details>
  );
}

/** The tests count for more than the exit code. A run that has a summary of them was accepted, whatever it was excused. */
function outcomeOf({ exit_code, results = {}, tests }: Check): { passed: boolean; ended: string } {
  const failures = (results.failed ?? 0) + (results.unbuilt ?? 0) + (results.unfinished ?? 0);
  if (tests) return { passed: true, ended: "passed" };
  if (exit_code === null) return { passed: false, ended: "did not finish" };
  if (failures > 0) return { passed: false, ended: `${plural(failures, "test")} failed` };
  return exit_code === 0 ? { passed: true, ended: "passed" } : { passed: false, ended: `failed, exit ${exit_code}` };
}

function Checks({ run, checks }: { run: string; checks: Check[] }): ReactElement {
  const phases = { before: "without the change", after: "after the work", final: "on the final tip" };
  return (
    <>
      {checks.length > 0 && <h3>Checks</h3>}
      {checks.map((check, i) => {
        const { passed, ended } = outcomeOf(check);
        const status = check.phase === "before" ? "SKIPPED" : passed ? "PASS" : "FAIL";
        return (
          <Fold key={i} qid={`check-${check.name}-${check.phase}`} title={<><Badge status={status} word={ended} /> <b>{check.name}</b> {phases[check.phase]}</>}>
            <pre>$ {check.command}</pre>
            {check.log?.path && <FileText run={run} path={check.log.path} />}
          </Fold>
        );
      })}
    </>
  );
}

function AttemptBody({ run, attempt: { result, logs, status } }: { run: string; attempt: Attempt }): ReactElement {
  const { change, evidence = [] } = result ?? {};
  return (
    <div className="attempt">
      {result?.summary && <p className="prose">{result.code && <code className="code">{result.code}</code>} {result.summary}</p>}
      <Checks run={run} checks={result?.checks ?? []} />
      {change?.patch?.path && (
        <>
          <h3>Change</h3>
          {change.restored && <p>Pinned, and so put back: {change.restored.join(", ")}</p>}
          <Fold qid="diff" open title={`${plural(change.files, "file")} +${change.insertions} −${change.deletions}, ${change.commit && status !== "CANCELLED" ? `kept as ${change.commit.slice(0, 8)}` : "not kept"}`}>
            <FileText run={run} path={change.patch.path} />
          </Fold>
        </>
      )}
      {evidence.length > 0 && <h3>Evidence</h3>}
      {evidence.slice(0, 200).map((item, i) => (
        <Fold key={i} qid={`evidence-${item.name ?? item.kind}`} title={<><Badge status={item.state === "verified" ? "PASS" : "WAITING"} word={item.state} /> {item.name ?? item.kind}</>}>
          {item.path ? <FileText run={run} path={item.path} /> : <p className="dim">The node named this, and gave no file.</p>}
        </Fold>
      ))}
      {evidence.length > 200 && <p className="dim">and {evidence.length - 200} more</p>}
      {result?.output != null && <Fold qid="output" title="Output, as the node gave it"><pre>{JSON.stringify(result.output, null, 2)}</pre></Fold>}
      <h3>Logs</h3>
      {logs.length === 0 && <p className="dim">Nothing was printed.</p>}
      {logs.map((path) => (
        <Fold key={path} qid={`log-${path.split("/").at(-1)}`} open={status !== "PASS"} title={path.split("/").at(-1)}><FileText run={run} path={path} live={status === "RUNNING"} /></Fold>
      ))}
    </div>
  );
}

/** In a narrow window the panel is below the graph. */
const reveal = (heading: HTMLElement | null): void => void heading?.scrollIntoView({ block: "nearest" });

export function NodePanel({ run, node, item, at, alerts }: { run: string; node: GraphNode; item?: string; at: number; alerts: Alert[] }): ReactElement {
  const { data, problem } = usePolled<NodeDetail>(`${runPath(run)}/nodes/${encodeURIComponent(node.id)}?at=${at}&item=${encodeURIComponent(item ?? "")}`);
  const status = (item && node.items?.[Number(item)]) || node.status;
  const took = ({ started, ended }: Attempt): string => (ended ? `${((Date.parse(ended) - Date.parse(started)) / 1000).toFixed(1)} s` : "");
  return (
    <>
      <h2 className="titled" ref={reveal}>
        <span>{node.id}{item && `[${item}]`} <Badge status={status} /></span>
        <a href={route("run", run)} data-qid="close-node" title="Close (Escape)" aria-label="Close">✕</a>
      </h2>
      <p className="dim">{node.kind} · {cost(data?.usage ?? null)}</p>
      <Blocker alert={problem} />
      {at === 0 && alerts.filter((alert) => alert.node === node.id).slice(0, 5).map((alert, i) => <Blocker key={i} alert={alert} tone={look(node.status).tone} />)}
      {node.status === "SUPERSEDED" && <p>A loop or a repair has made its earlier results count for nothing.</p>}
      {node.status === "SKIPPED" && <p>It did not run: the route left it out, or a node before it failed.</p>}
      {data?.decision && <p className="prose">{data.decision.approved ? "Approved" : "Rejected"} by {data.decision.by}. {data.decision.reason}</p>}
      {node.items && !item && <p>{data?.summary} Expand the node, and choose an item.</p>}
      <Checks run={run} checks={data?.final_checks ?? []} />
      {data?.attempts.toReversed().map((attempt, i) => (
        <Fold key={attempt.number} qid={`attempt-${attempt.number}`} open={i === 0}
          title={<><b>Attempt {attempt.number}</b> <Badge status={attempt.status} /> <span className="dim">{took(attempt)}{attempt.usage.input_tokens > 0 && ` · ${cost(attempt.usage)}`}</span></>}>
          <AttemptBody run={run} attempt={attempt} />
        </Fold>
      ))}
    </>
  );
}
