import { type ReactElement, useEffect, useState } from "react";
import { type Graph, type Receipt, route, runPath, usePolled } from "./api";
import { Canvas } from "./Canvas";
import { NodePanel } from "./NodePanel";
import { Badge, Blocker, RunBadge, cost, look, plural, tally } from "./parts";

const mostAlerts = 3;

function Proof({ receipt }: { receipt: Receipt }): ReactElement {
  const { proves, does_not_prove } = receipt.proof_scope;
  return (
    <>
      <h2>What the runner saw for itself</h2>
      {proves.length === 0 ? <p className="dim">Nothing has been accepted.</p> : <ul className="sentences">{proves.map((text) => <li key={text}>{text}</li>)}</ul>}
      <h2>What this does not prove</h2>
      <ul className="sentences">{does_not_prove.map((text) => <li key={text}>{text}</li>)}</ul>
      <p className="dim">Choose a node for its attempts, checks, diff and logs.</p>
    </>
  );
}

function Timeline({ graph, at, setAt }: { graph: Graph; at: number; setAt: (at: number) => void }): ReactElement {
  const shown = at || graph.length;
  return (
    <footer>
      <button data-qid="live" title="Follow the journal" aria-pressed={at === 0} onClick={() => setAt(0)}>Latest</button>
      <input data-qid="replay" type="range" aria-label="Replay the journal" title="Replay the journal" min={1} max={graph.length} value={shown}
        onChange={(event) => setAt(event.target.valueAsNumber % graph.length)} />
      <span className="dim caption">{shown} of {plural(graph.length, "event")} · {new Date(graph.receipt.updated_at).toLocaleTimeString()} {graph.caption}</span>
    </footer>
  );
}

export function RunPage({ name, node, item }: { name: string; node?: string; item?: string }): ReactElement {
  const [at, setAt] = useState(0);
  const { data: graph, problem } = usePolled<Graph>(`${runPath(name)}?at=${at}`);
  const show = (...parts: string[]): void => location.assign(route("run", name, ...parts.filter(Boolean)));
  useEffect(() => {
    const close = (event: KeyboardEvent): void => void (event.key === "Escape" && location.assign(route("run", name)));
    addEventListener("keydown", close);
    return () => removeEventListener("keydown", close);
  }, [name]);
  if (!graph) return <main><Blocker alert={problem} /></main>;

  const { receipt, nodes, review } = graph;
  const chosen = nodes.find((each) => each.id === node);
  const showNext = (status: string): void => {
    const alike = nodes.filter((each) => each.status === status);
    show(alike[(alike.findIndex((each) => each.id === node) + 1) % alike.length]?.id ?? "");
  };
  return (
    <div className="run">
      <header>
        <h1><span data-qid="run-status"><RunBadge status={receipt.status} /></span> {receipt.goal ?? receipt.dag_id}</h1>
        <div className="facts">
          {tally(nodes.map((each) => each.status)).map(([status, n]) => (
            <button key={status} className="bare" data-qid={`next-${status}`} title="Go to the next such node" onClick={() => showNext(status)}>
              <Badge status={status} word={`${n} ${look(status).word}`} />
            </button>
          ))}
          <select data-qid="go-to-node" aria-label="Go to a node" title="Go to a node" value={chosen?.id ?? ""} onChange={(event) => show(event.target.value)}>
            <option value="">Go to a node</option>
            {nodes.map((each) => <option key={each.id}>{each.id}</option>)}
          </select>
          <span className="dim">{[cost(receipt.usage), receipt.branch, receipt.mocked && "used a stand-in"].filter(Boolean).join(" · ")}</span>
        </div>
        <Blocker alert={problem} />
        {review?.note && (
          <div className={`blocker ${review.state === "moved" ? "bad" : "idle"}`} data-qid="review">
            <div><code className="code">{review.state}</code> {review.note}</div>
          </div>
        )}
        {at > 0 ? <div className="blocker idle">This is the run as it was after event {at}.</div>
          : receipt.alerts.slice(0, mostAlerts).map((alert, i) => <Blocker key={i} alert={alert} tone={look(receipt.status).tone} />)}
        {at === 0 && receipt.alerts.length > mostAlerts && <span className="dim">and {receipt.alerts.length - mostAlerts} more, each with its node</span>}
      </header>
      <Canvas run={name} graph={graph} chosen={chosen?.id} />
      <aside>
        {chosen ? <NodePanel key={`${chosen.id}/${item}`} run={name} node={chosen} item={item} at={at} alerts={receipt.alerts.slice(mostAlerts)} /> : <Proof receipt={receipt} />}
      </aside>
      <Timeline graph={graph} at={at} setAt={setAt} />
    </div>
  );
}
