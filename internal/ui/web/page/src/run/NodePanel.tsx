import type { ReactElement } from "react";
import { changed } from "../address";
import { runPath, usePolled } from "../api";
import { Badge } from "../parts/Badge";
import { Blocker } from "../parts/Blocker";
import { LongList } from "../parts/LongList";
import type { Alert, Graph, GraphNode, Item, NodeDetail } from "../types";
import { cost, joined, look } from "../words";
import { AttemptFold, Checks } from "./AttemptFold";
import { Decisions, Gate } from "./Standing";

const explanations: Record<string, string> = {
  SUPERSEDED: "A loop or a repair has made its earlier results count for nothing.",
  SKIPPED: "It did not run: the route left it out, or a node before it failed.",
  FAILS_AT_TIP: "Its own work passed. After later changes, one of its checks fails on the run's last commit.",
};

/** In a narrow window the panel is below the graph. */
const reveal = (heading: HTMLElement | null): void => void heading?.scrollIntoView({ block: "nearest" });

function Items({ run, node, items }: { run: string; node: string; items: Item[] }): ReactElement {
  const draw = (item: Item): ReactElement => (
    <a className="item" data-qid={`item-${item.index}`} href={changed({}, ["run", run, node, item.index])}>
      <Badge status={item.status} /> <code>{item.value}</code> <span className="dim">#{item.index}</span>
    </a>
  );
  return (
    <>
      <h3>Items</h3>
      <LongList items={items} height={32} draw={draw} />
    </>
  );
}

export function NodePanel({
  run,
  graph,
  node,
  item,
  at,
  alerts,
}: {
  run: string;
  graph: Graph;
  node: GraphNode;
  item?: string;
  at: number;
  alerts: Alert[];
}): ReactElement {
  const { data, problem } = usePolled<NodeDetail>(runPath(run, `nodes/${encodeURIComponent(node.id)}`, { at, item }));
  const own = item ? data?.items[0] : undefined;
  return (
    <>
      <h2 className="titled" ref={reveal}>
        <span>
          {item ? (
            <a className="link" data-qid="all-items" href={changed({}, ["run", run, node.id])}>
              {node.id}
            </a>
          ) : (
            node.id
          )}{" "}
          {own && <code>{own.value}</code>} {(own || !item) && <Badge status={own?.status ?? node.status} />}
        </span>
        <a href={changed({ tab: "graph" }, ["run", run])} data-qid="close-node" title="Close (Escape)" aria-label="Close">
          ✕
        </a>
      </h2>
      <p className="dim" data-qid="node-facts">
        {joined(node.kind, cost(data?.usage ?? null))}
      </p>
      <Blocker alert={problem} />
      {at === 0 &&
        alerts
          .filter((alert) => alert.node === node.id)
          .slice(0, 5)
          .map((alert, i) => <Blocker key={i} alert={alert} tone={look(node.status).tone} open={false} />)}
      {explanations[node.status] && <p>{explanations[node.status]}</p>}
      {graph.pending
        .filter((pending) => pending.node === node.id)
        .map((pending) => (
          <Gate key={pending.binding} run={run} graph={graph} pending={pending} />
        ))}
      <Decisions graph={graph} node={node.id} />
      <Checks run={run} checks={data?.final_checks ?? []} />
      {data && !item && data.items.length > 0 && (
        <>
          <p>{data.summary}</p>
          <Items run={run} node={node.id} items={data.items} />
        </>
      )}
      {data?.attempts.toReversed().map((attempt, i) => (
        <AttemptFold
          key={attempt.number}
          run={run}
          task={item ? `${node.id}[${item}]` : node.id}
          attempt={attempt}
          isPast={at > 0}
          open={i === 0}
        />
      ))}
    </>
  );
}
