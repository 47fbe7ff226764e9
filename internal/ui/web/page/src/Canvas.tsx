import {
  Background, BaseEdge, type Edge, type EdgeProps, Handle, MarkerType, type Node, type NodeProps, Panel, Position, ReactFlow, ReactFlowProvider, useReactFlow,
} from "@xyflow/react";
import { type ReactElement, memo, useEffect, useMemo, useRef, useState } from "react";
import { type Graph, type GraphNode, route } from "./api";
import { type Layout, type Point, caption, layOut } from "./layout";
import { Badge, look, plural } from "./parts";

const width = 220;
const mostEdgesOfGrid = 40;

type Step = Node<{ run: string; node: GraphNode; chosen: boolean; open: boolean; toggle: (id: string) => void }>;
type Link = Edge<{ line: Layout["lines"][number] }>;

const heightOf = (node: GraphNode, open: boolean): number => (node.items ? 92 + (open ? Math.min(Math.ceil(node.items.length / 4), 8) * 26 + 6 : 0) : 62);

const StepNode = memo(function StepNode({ data: { run, node, chosen, open, toggle } }: NodeProps<Step>): ReactElement {
  const about = node.code ?? (node.attempts > 1 && !node.items ? plural(node.attempts, "attempt") : node.kind === "human" ? "a person" : node.kind);
  return (
    <div className={`step ${look(node.status).tone} ${node.status}${chosen ? " chosen" : ""}`}>
      <Handle type="target" position={Position.Top} isConnectable={false} />
      <a href={route("run", run, node.id)} data-qid={`node-${node.id}`} data-status={node.status} title={`${node.id}: ${about}`} draggable={false}>
        <b>{node.id}</b>
        <span><Badge status={node.status} word={node.kind === "scheduler" && node.status === "PASS" ? "reached" : undefined} /> <span className="dim">{about}</span></span>
      </a>
      {node.items && (
        <button className="bare expand" data-qid={`expand-${node.id}`} title="Show or hide its items" aria-expanded={open} onClick={() => toggle(node.id)}>
          {open ? "▾" : "▸"} {node.items.filter((status) => status === "PASS").length} of {plural(node.items.length, "item")} accepted
        </button>
      )}
      {open && (
        <div className="items nowheel nopan">
          {node.items?.map((status, i) => (
            <a key={i} className={`badge ${look(status).tone}`} href={route("run", run, node.id, i)} data-qid={`item-${node.id}-${i}`} title={`Item ${i}: ${look(status).word}`}>{look(status).mark}{i}</a>
          ))}
        </div>
      )}
      <Handle type="source" position={Position.Bottom} isConnectable={false} />
    </div>
  );
}, (a, b) => JSON.stringify(a.data) === JSON.stringify(b.data));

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

interface Props { run: string; graph: Graph; chosen?: string }

function Flow({ run, graph, chosen }: Props): ReactElement {
  const flow = useReactFlow();
  const [opened, setOpened] = useState<string[]>([]);
  // Only a change of shape lays the graph out again, not one of status.
  const shape = JSON.stringify([graph.nodes.map((node) => ({ id: node.id, width, height: heightOf(node, opened.includes(node.id)) })), graph.edges]);
  const layout = useMemo(() => layOut(...(JSON.parse(shape) as Parameters<typeof layOut>)), [shape]);
  const isGrid = layout.lines.length === 0 && graph.nodes.length > 50;

  const nodes = useMemo(() => graph.nodes.map((node): Step => {
    const toggle = (id: string): void => setOpened((ids) => (ids.includes(id) ? ids.filter((each) => each !== id) : [...ids, id]));
    const open = opened.includes(node.id);
    const size = { width, height: heightOf(node, open) };
    return { id: node.id, type: "step", position: layout.corners.get(node.id)!, ...size, measured: size, data: { run, node, chosen: node.id === chosen, open, toggle } };
  }), [graph.nodes, layout, opened, run, chosen]);

  const edges = useMemo(() => graph.edges.flatMap((edge, i): Link[] => {
    const line = layout.lines[i];
    if (!line && edge.from !== chosen && edge.to !== chosen) return [];
    const common = { id: `${i}`, source: edge.from, target: edge.to, label: caption(edge), className: edge.back ? "loop" : "", markerEnd: { type: MarkerType.ArrowClosed, color: "#8a93a1" } };
    return [line ? { ...common, type: "laid", data: { line } } : common];
  }).slice(0, isGrid ? mostEdgesOfGrid : undefined), [graph.edges, layout, chosen, isGrid]);

  const target = isGrid ? layout.corners.get(chosen ?? "") : undefined;
  useEffect(() => void (target && flow.setCenter(target.x + width / 2, target.y, { zoom: flow.getZoom() })), [target, flow]);

  // The graph keeps fitting its box, whose size follows the blockers above it, until a person moves it.
  const box = useRef<HTMLDivElement>(null);
  const [fitting, setFitting] = useState(!isGrid);
  useEffect(() => {
    const resized = new ResizeObserver(() => void flow.fitView({ maxZoom: 1, padding: 0.06 }));
    if (fitting && box.current) resized.observe(box.current);
    return () => resized.disconnect();
  }, [fitting, layout, flow]);
  const zoom = (step: () => Promise<boolean>) => (): void => {
    setFitting(false);
    void step();
  };

  return (
    <ReactFlow ref={box} onMoveStart={(event) => event && setFitting(false)} nodes={nodes} edges={edges} nodeTypes={nodeTypes} edgeTypes={edgeTypes} onlyRenderVisibleElements={isGrid}
      defaultViewport={{ x: 16, y: 48, zoom: 0.75 }} minZoom={isGrid ? 0.35 : 0.15} panOnScroll
      nodesDraggable={false} nodesConnectable={false} nodesFocusable={false} edgesFocusable={false} elementsSelectable={false} deleteKeyCode={null}>
      <Background />
      {isGrid && <Panel position="top-left" className="note dim">{plural(nodes.length, "node")} in file order. Choose one to see its edges.</Panel>}
      <Panel position="bottom-left" className="zoom">
        <button data-qid="zoom-in" title="Zoom in" aria-label="Zoom in" onClick={zoom(flow.zoomIn)}>+</button>
        <button data-qid="zoom-out" title="Zoom out" aria-label="Zoom out" onClick={zoom(flow.zoomOut)}>−</button>
        <button data-qid="zoom-fit" title="Fit the graph" onClick={() => setFitting(true)}>Fit</button>
      </Panel>
    </ReactFlow>
  );
}

export function Canvas(props: Props): ReactElement {
  return <div className="canvas"><ReactFlowProvider><Flow {...props} /></ReactFlowProvider></div>;
}
