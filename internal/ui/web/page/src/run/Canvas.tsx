import {
  Background,
  BaseEdge,
  type Edge,
  type EdgeProps,
  Handle,
  MarkerType,
  type Node,
  type NodeProps,
  Panel,
  Position,
  ReactFlow,
  ReactFlowProvider,
  useReactFlow,
} from "@xyflow/react";
import { type ReactElement, useEffect, useMemo, useRef } from "react";
import { changed } from "../address";
import { Badge } from "../parts/Badge";
import type { Graph, GraphEdge, GraphNode } from "../types";
import { look, plural } from "../words";
import { type Line, type Point, caption, layOut, nodeSize, partAround } from "./layout";

/** Below this zoom a node's words cannot be read. */
const readable = 0.6;

type Step = Node<{ href: string; node: GraphNode; isChosen: boolean }>;
type Link = Edge<{ line: Line }>;

function about(node: GraphNode): string {
  if (node.items) {
    const all = Object.values(node.items).reduce((sum, n) => sum + n, 0);
    return `${node.items.PASS ?? 0} of ${plural(all, "item")}`;
  }
  if (node.code) return node.code;
  if (node.attempts > 1) return plural(node.attempts, "attempt");
  return node.kind === "human" ? "a person" : node.kind;
}

function StepNode({ data: { href, node, isChosen } }: NodeProps<Step>): ReactElement {
  const word = node.kind === "scheduler" && node.status === "PASS" ? "reached" : undefined;
  return (
    <div className={`step ${look(node.status).tone} ${node.status}${isChosen ? " chosen" : ""}`}>
      <Handle type="target" position={Position.Top} isConnectable={false} />
      <a href={href} data-qid={`node-${node.id}`} title={`${node.id}: ${about(node)}`} draggable={false}>
        <b>{node.id}</b>
        <span>
          <Badge status={node.status} word={word} /> <span className="dim">{about(node)}</span>
        </span>
      </a>
      <Handle type="source" position={Position.Bottom} isConnectable={false} />
    </div>
  );
}

function curve([first, ...rest]: Point[]): string {
  return rest.reduce((path, point, i) => {
    const next = rest[i + 1];
    return next ? `${path}Q${point.x} ${point.y} ${(point.x + next.x) / 2} ${(point.y + next.y) / 2}` : `${path}L${point.x} ${point.y}`;
  }, `M${first?.x} ${first?.y}`);
}

function LaidEdge({ data, label, markerEnd }: EdgeProps<Link>): ReactElement {
  const { points, label: at } = data!.line;
  return <BaseEdge path={curve(points)} markerEnd={markerEnd} label={label} labelX={at.x} labelY={at.y} />;
}

const nodeTypes = { step: StepNode };
const edgeTypes = { laid: LaidEdge };

function linkOf(edge: GraphEdge, line: Line, index: number): Link {
  return {
    id: `${index}`,
    type: "laid",
    source: edge.from,
    target: edge.to,
    label: caption(edge),
    className: edge.back ? "loop" : "",
    markerEnd: { type: MarkerType.ArrowClosed, color: "#8a93a1" },
    data: { line },
  };
}

/** Without a choice, the graph is about the node that most needs a look. */
function centreOf({ nodes }: Graph): string {
  const withTone = (tone: string): GraphNode | undefined => nodes.find((node) => look(node.status).tone === tone);
  return (withTone("bad") ?? withTone("ask") ?? nodes[0])?.id ?? "";
}

interface Props {
  run: string;
  graph: Graph;
  chosen?: string;
}

function Flow({ run, graph, chosen }: Props): ReactElement {
  const flow = useReactFlow();
  const centre = chosen ?? centreOf(graph);
  const part = useMemo(
    () =>
      partAround(
        centre,
        graph.nodes.map((node) => node.id),
        graph.edges,
      ),
    [centre, graph],
  );
  // Only a change of shape lays the graph out again, not one of status.
  const shape = JSON.stringify([part.ids, part.edges]);
  const layout = useMemo(() => layOut(...(JSON.parse(shape) as Parameters<typeof layOut>)), [shape]);
  const nodes = graph.nodes
    .filter((node) => layout.corners.has(node.id))
    .map((node): Step => ({
      id: node.id,
      type: "step",
      position: layout.corners.get(node.id)!,
      ...nodeSize,
      measured: nodeSize,
      data: { href: changed({ tab: "graph" }, ["run", run, node.id]), node, isChosen: node.id === chosen },
    }));
  const edges = part.edges.map((edge, i) => linkOf(edge, layout.lines[i]!, i));

  // The whole graph is shown if it can be read so. Otherwise the view follows the chosen node.
  const box = useRef<HTMLDivElement>(null);
  useEffect(() => {
    const follow = async (): Promise<void> => {
      await flow.fitView({ maxZoom: 1, padding: 0.06 });
      const corner = layout.corners.get(centre);
      if (corner && flow.getZoom() < readable)
        await flow.setCenter(corner.x + nodeSize.width / 2, corner.y + nodeSize.height / 2, { zoom: 0.8 });
    };
    const resized = new ResizeObserver(() => void follow());
    if (box.current) resized.observe(box.current);
    return () => resized.disconnect();
  }, [centre, layout, flow]);

  return (
    <ReactFlow
      ref={box}
      nodes={nodes}
      edges={edges}
      nodeTypes={nodeTypes}
      edgeTypes={edgeTypes}
      minZoom={0.1}
      panOnScroll
      nodesDraggable={false}
      nodesConnectable={false}
      nodesFocusable={false}
      edgesFocusable={false}
      elementsSelectable={false}
      deleteKeyCode={null}
    >
      <Background />
      {nodes.length < graph.nodes.length && (
        <Panel position="top-left" className="note dim">
          {nodes.length} of {plural(graph.nodes.length, "node")}, around {centre}
        </Panel>
      )}
      <Panel position="bottom-left" className="zoom">
        <button data-qid="zoom-in" title="Zoom in" aria-label="Zoom in" onClick={() => void flow.zoomIn()}>
          +
        </button>
        <button data-qid="zoom-out" title="Zoom out" aria-label="Zoom out" onClick={() => void flow.zoomOut()}>
          −
        </button>
        <button data-qid="zoom-fit" title="Fit the graph" onClick={() => void flow.fitView({ maxZoom: 1 })}>
          Fit
        </button>
      </Panel>
    </ReactFlow>
  );
}

export function Canvas(props: Props): ReactElement {
  return (
    <div className="canvas">
      <ReactFlowProvider>
        <Flow {...props} />
      </ReactFlowProvider>
    </div>
  );
}
