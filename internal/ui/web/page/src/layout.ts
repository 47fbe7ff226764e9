import dagre from "@dagrejs/dagre";
import type { GraphEdge } from "./api";

export interface Point { x: number; y: number }
export interface Size { id: string; width: number; height: number }
/** corners has each node's top left. lines has each edge's way, and is empty for a grid. */
export interface Layout { corners: Map<string, Point>; lines: { points: Point[]; label: Point }[] }

/** Above this, layers take seconds to work out and cannot be read. */
const mostLayered = 150;

export const caption = (edge: GraphEdge): string => {
  const text = `${edge.back ? "↺ loop " : ""}${edge.label?.replace(/^when (result\.)?/, "").replace(/^status == "(\w+)"$/, "on $1") ?? ""}`.trim();
  return text.length > 30 ? `${text.slice(0, 29)}…` : text;
};

function layered(nodes: Size[], edges: GraphEdge[]): Layout {
  const graph = new dagre.graphlib.Graph({ multigraph: true }).setGraph({ nodesep: 28, ranksep: 44 });
  for (const node of nodes) graph.setNode(node.id, { ...node });
  // A loop's edge is laid out the other way round, so that work always flows down.
  const keys = edges.map((edge, i) => (edge.back ? { v: edge.to, w: edge.from, name: `${i}` } : { v: edge.from, w: edge.to, name: `${i}` }));
  edges.forEach((edge, i) => graph.setEdge(keys[i]!, { width: caption(edge).length * 7, height: caption(edge) ? 14 : 0, labelpos: "c" }));
  dagre.layout(graph);
  return {
    corners: new Map(nodes.map(({ id, width, height }) => [id, { x: graph.node(id).x - width / 2, y: graph.node(id).y - height / 2 }])),
    lines: keys.map((key, i) => {
      const { points, x = 0, y = 0 } = graph.edge(key) as { points: Point[] } & Partial<Point>;
      return { points: edges[i]?.back ? points.toReversed() : points, label: { x, y } };
    }),
  };
}

function grid(nodes: Size[]): Layout {
  const columns = Math.ceil(Math.sqrt(nodes.length / 3));
  const corners = new Map<string, Point>();
  for (let first = 0, y = 0; first < nodes.length; first += columns) {
    const row = nodes.slice(first, first + columns);
    row.forEach((node, i) => corners.set(node.id, { x: i * (node.width + 20), y }));
    y += Math.max(...row.map((node) => node.height)) + 24;
  }
  return { corners, lines: [] };
}

export const layOut = (nodes: Size[], edges: GraphEdge[]): Layout => (nodes.length + edges.length / 2 > mostLayered ? grid(nodes) : layered(nodes, edges));
