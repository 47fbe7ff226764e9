import { type ReactElement, useEffect } from "react";
import { adjust, changed, useAddress } from "../address";
import { runPath, usePolled } from "../api";
import { ChangeTab } from "../change/ChangeTab";
import { RunBadge } from "../parts/Badge";
import { Banner, Blocker } from "../parts/Blocker";
import type { Graph } from "../types";
import { cost, joined, lastPart, look, plural } from "../words";
import { GraphTab } from "./GraphTab";

const mostAlerts = 3;

/** These alerts are shown as the decisions that they ask for. */
const isDecision = (graph: Graph, node?: string): boolean => graph.pending.some((pending) => pending.node === node);

function Banners({ graph, at }: { graph: Graph; at: number }): ReactElement {
  const { receipt, review } = graph;
  const alerts = receipt.alerts.filter((alert) => !isDecision(graph, alert.node));
  const tone = at > 0 ? "idle" : look(receipt.status).tone;
  return (
    <>
      {at > 0 && <Banner tone="idle" qid="past" title={`This is the run as it was after event ${at}.`} />}
      {review?.note && (
        <Banner
          tone={review.state === "moved" ? "bad" : "idle"}
          qid="review"
          title={
            <>
              <code className="code">{review.state}</code> {review.note}
            </>
          }
        />
      )}
      {receipt.outdated && <Banner tone="ask" title={`These were for an earlier commit than the last: ${receipt.outdated.join(", ")}`} />}
      {alerts.slice(0, mostAlerts).map((alert, i) => (
        <Blocker key={i} alert={at > 0 ? { ...alert, next: undefined } : alert} tone={tone} open={i === 0} />
      ))}
      {alerts.length > mostAlerts && <span className="dim">and {alerts.length - mostAlerts} more, each with its node</span>}
    </>
  );
}

function Timeline({ graph, at }: { graph: Graph; at: number }): ReactElement {
  const shown = at || graph.length;
  return (
    <footer>
      <button data-qid="live" title="Follow the journal" aria-pressed={at === 0} onClick={() => adjust({ at: "" })}>
        Latest
      </button>
      <input
        data-qid="replay"
        type="range"
        aria-label="Replay the journal"
        title="Replay the journal"
        min={1}
        max={graph.length}
        value={shown}
        onChange={(event) => adjust({ at: event.target.valueAsNumber % graph.length || "", tab: "graph" })}
      />
      <span className="dim caption">
        {shown} of {plural(graph.length, "event")} · {new Date(graph.receipt.updated_at).toLocaleTimeString()} {graph.caption}
      </span>
    </footer>
  );
}

export function RunPage({ name, node, item }: { name: string; node?: string; item?: string }): ReactElement {
  const { params } = useAddress();
  const at = Math.max(Math.floor(Number(params.get("at"))) || 0, 0);
  const { data: graph, problem } = usePolled<Graph>(runPath(name, "", { at }));
  useEffect(() => {
    const close = (event: KeyboardEvent): void => {
      if (event.key === "Escape" && node) location.assign(changed({ tab: "graph" }, ["run", name]));
    };
    addEventListener("keydown", close);
    return () => removeEventListener("keydown", close);
  }, [name, node]);
  // A run that is being watched stays on its graph when its first change comes.
  const startsOnGraph = graph?.changes.length === 0 && graph.receipt.status === "RUNNING" && !params.has("tab");
  useEffect(() => {
    if (startsOnGraph) adjust({ tab: "graph" });
  }, [startsOnGraph]);
  if (!graph)
    return (
      <main>
        <Blocker alert={problem} />
      </main>
    );

  const { receipt } = graph;
  const showsChange = graph.changes.length > 0 && !node && params.get("tab") !== "graph";
  const facts = joined(lastPart(receipt.target?.path ?? ""), receipt.branch, cost(receipt.usage), receipt.mocked && "used a stand-in");
  return (
    <div className={showsChange ? "run reviewing" : "run"}>
      <header>
        <h1 title={receipt.goal}>
          <span data-qid="run-status">
            <RunBadge status={receipt.status} />
          </span>{" "}
          {receipt.goal ?? receipt.dag_id}
        </h1>
        {graph.values.length > 0 && (
          <code className="dim values" data-qid="values">
            {graph.values.join("  ")}
          </code>
        )}
        <Blocker alert={problem} />
        <Banners graph={graph} at={at} />
        <nav className="tabs">
          {graph.changes.length > 0 && (
            <a data-qid="tab-change" aria-current={showsChange} href={changed({ tab: "" }, ["run", name])}>
              Change
            </a>
          )}
          <a data-qid="tab-graph" aria-current={!showsChange} href={changed({ tab: "graph" })}>
            Steps
          </a>
          <span className="dim">{facts}</span>
        </nav>
      </header>
      {showsChange ? (
        <ChangeTab run={name} graph={graph} at={at} />
      ) : (
        <GraphTab run={name} graph={graph} node={node} item={item} at={at} alerts={receipt.alerts.slice(mostAlerts)} />
      )}
      {!showsChange && <Timeline graph={graph} at={at} />}
    </div>
  );
}
