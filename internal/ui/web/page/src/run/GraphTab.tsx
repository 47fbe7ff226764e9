import type { ReactElement } from "react";
import { changed } from "../address";
import { Badge } from "../parts/Badge";
import { Blocker } from "../parts/Blocker";
import type { Alert, Graph } from "../types";
import { look } from "../words";
import { Canvas } from "./Canvas";
import { NodePanel } from "./NodePanel";
import { Decisions, Gate, Scope, Settling } from "./Standing";

interface Props {
  run: string;
  graph: Graph;
  node?: string;
  item?: string;
  at: number;
  alerts: Alert[];
}

function Finder({ run, graph: { nodes }, node }: Props): ReactElement {
  const show = (id = ""): void => location.assign(changed({ tab: "graph" }, ["run", run, id]));
  const byStatus = Map.groupBy(nodes, (each) => each.status);
  return (
    <div className="facts finder">
      {[...byStatus].map(([status, alike]) => (
        <button
          key={status}
          className="bare"
          data-qid={`next-${status}`}
          title="Go to the next such node"
          onClick={() => show(alike[(alike.findIndex((each) => each.id === node) + 1) % alike.length]?.id)}
        >
          <Badge status={status} word={`${alike.length} ${look(status).word}`} />
        </button>
      ))}
      <select data-qid="go-to-node" aria-label="Go to a node" value={node ?? ""} onChange={(event) => show(event.target.value)}>
        <option value="">Go to a node</option>
        {nodes.map((each) => (
          <option key={each.id}>{each.id}</option>
        ))}
      </select>
    </div>
  );
}

export function GraphTab(props: Props): ReactElement {
  const { run, graph, node, item, at, alerts } = props;
  const chosen = graph.nodes.find((each) => each.id === node);
  return (
    <>
      <div className="steps">
        <Finder {...props} />
        <Canvas run={run} graph={graph} chosen={chosen?.id} />
      </div>
      <aside>
        {node && !chosen && <Blocker alert={{ code: "unknown_node", message: `The run has no node "${node}".` }} />}
        {chosen ? (
          <NodePanel key={`${chosen.id}/${item}`} run={run} graph={graph} node={chosen} item={item} at={at} alerts={alerts} />
        ) : (
          <>
            {graph.pending.map((pending) => (
              <Gate key={pending.binding} run={run} graph={graph} pending={pending} />
            ))}
            <Decisions graph={graph} />
            <Settling graph={graph} />
            <Scope receipt={graph.receipt} />
            <p className="dim">Choose a node for its attempts, checks, evidence and logs.</p>
          </>
        )}
      </aside>
    </>
  );
}
