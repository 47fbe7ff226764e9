import dagre from "@dagrejs/dagre";
import type { GraphEdge } from "../types";

export interface Point {
  x: number;
  y: number;
}
export interface Line {
  points: Point[];
  label: Point;
}
/** corners has each node's top left, and lines each edge's way. */
export interface Layout {
  corners: Map<string, Point>;
  lines: Line[];
}

export const nodeSize = { width: 220, height: 62 };

/** More than this many nodes and edges take long to lay out, and cannot be read. */
const most = { nodes: 60, edges: 150, neighbours: 12 };

export function caption(edge: GraphEdge): string {
  const condition = edge.label?.replace(/^when (result\.)?/, "").replace(/^status == "(\w+)"$/, "on $1") ?? "";
  const text = `${edge.back ? "↺ loop " : ""}${condition}`.trim();
  return text.length > 30 ? `${text.slice(0, 29)}…` : text;
}

/** Returns all of a small graph, and of a large one the part around a node. */
export function partAround(centre: string, ids: string[], edges: GraphEdge[]): { ids: string[]; edges: GraphEdge[] } {
  if (ids.length <= most.nodes && edges.length <= most.edges) return { ids, edges };
  const into = Map.groupBy(edges, (edge) => edge.to);
  const outOf = Map.groupBy(edges, (edge) => edge.from);
  const near = new Set([centre]);
  // A set's loop also comes to what is added during it, the nearest first.
  for (const id of near) {
    const before = (into.get(id) ?? []).slice(0, most.neighbours).map((edge) => edge.from);
    const after = (outOf.get(id) ?? []).slice(0, most.neighbours).map((edge) => edge.to);
    for (const other of [...before, ...after]) {
      if (near.size < most.nodes) near.add(other);
    }
  }
  const inside = edges.filter((edge) => near.has(edge.from) && near.has(edge.to));
  const isOwn = (edge: GraphEdge): number => Number(edge.from === centre || edge.to === centre);
  return { ids: ids.filter((id) => near.has(id)), edges: inside.toSorted((a, b) => isOwn(b) - isOwn(a)).slice(0, most.edges) };
}

export function layOut(ids: string[], edges: GraphEdge[]): Layout {
  const graph = new dagre.graphlib.Graph({ multigraph: true }).setGraph({ nodesep: 28, ranksep: 44 });
  for (const id of ids) graph.setNode(id, { ...nodeSize });
  // A loop's edge is laid out the other way round, so that work always flows down.
  const keys = edges.map((edge, i) =>
    edge.back ? { v: edge.to, w: edge.from, name: `${i}` } : { v: edge.from, w: edge.to, name: `${i}` },
  );
  edges.forEach((edge, i) => graph.setEdge(keys[i]!, { width: caption(edge).length * 7, height: caption(edge) ? 14 : 0, labelpos: "c" }));
  dagre.layout(graph);
  return {
    corners: new Map(ids.map((id) => [id, { x: graph.node(id).x - nodeSize.width / 2, y: graph.node(id).y - nodeSize.height / 2 }])),
    lines: keys.map((key, i) => {
      const { points, x = 0, y = 0 } = graph.edge(key) as { points: Point[] } & Partial<Point>;
      return { points: edges[i]?.back ? points.toReversed() : points, label: { x, y } };
    }),
  };
}
