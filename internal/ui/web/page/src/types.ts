// The shapes that internal/app/view sends.

export interface Alert {
  code: string;
  node?: string;
  message: string;
  next?: string;
}
export interface Usage {
  input_tokens: number;
  output_tokens: number;
  cost_usd: number | null;
}
export interface Evidence {
  kind?: string;
  name?: string;
  path?: string;
  state: "verified" | "claimed" | "changed";
}
export interface Command {
  label: string;
  text: string;
  blank?: string;
}

export type TestList = "gained" | "changed" | "removed" | "flaky" | "excused";
export interface Tests extends Record<TestList, string[] | null> {
  exit_code_only?: boolean;
  no_base_results?: boolean;
  total: number;
  still_pass: number;
  counts?: Partial<Record<TestList, number>>;
  mutants?: { caught: number; survivors: string[] };
}
export interface Check {
  name: string;
  phase: "before" | "after" | "final";
  command: string;
  exit_code: number | null;
  log?: Evidence;
  results?: Partial<Record<string, number>>;
  tests?: Tests;
}

export type Need = "decide" | "failed" | "not_run" | "review" | "running" | "answered" | "passed" | "landed" | "dropped";
export type Counts = Partial<Record<Need, number>>;
export interface Row {
  name: string;
  dag_id: string;
  goal: string;
  status: string;
  need: Need;
  label?: string;
  values: string[];
  started: string;
  cost_usd: number | null;
  note?: string;
  panel?: string;
}
export interface Card {
  key: string;
  title: string;
  repo: string;
  batch: string;
  latest: string;
  counts: Counts;
  cost_usd: number;
  rows: Row[];
  more: number;
  land?: string;
}
export interface WatchdogAlert {
  id: string;
  code: string;
  run_id: string;
  expected: string;
  seen: string;
  next: string;
  first_seen: string;
}
export interface Overview {
  cards: Card[];
  more_cards: number;
  counts: Counts;
  to_do: number;
  repos: string[];
  unread: number;
  alerts: WatchdogAlert[];
  rejected: number;
  inbox: string;
  stopped_after?: string;
}

export interface Answer {
  run: string;
  handler: string;
  state: string;
  text: string;
  why: string;
  branch: string;
}
export interface Panel {
  run: string;
  mode: string;
  question: string;
  status: string;
  verdict: string;
  rounds: { title: string; answers: Answer[] }[];
}

export interface GraphNode {
  id: string;
  kind: string;
  status: string;
  code?: string;
  attempts: number;
  items?: Record<string, number>;
}
export interface GraphEdge {
  from: string;
  to: string;
  label?: string;
  back?: boolean;
}
export interface Receipt {
  run_id: string;
  dag_id: string;
  goal?: string;
  status: string;
  branch?: string;
  mocked: boolean;
  usage: Usage;
  alerts: Alert[];
  updated_at: string;
  outdated?: string[];
  proof_scope: { proves: string[]; does_not_prove: string[] };
  target?: { path: string; base: string; tip: string; onto?: string };
}
export interface Opinion {
  node: string;
  status: string;
  text: string;
}
export interface Choice {
  label: string;
  node?: string;
  item?: number;
  attempt?: number;
}
export interface Question {
  code: string;
  message: string;
  diff?: Evidence;
}
export interface Pending {
  node: string;
  binding: string;
  commit: string;
  questions: Question[];
  inputs: Opinion[];
  commands: Command[];
}
export interface Decision {
  approved: boolean;
  by?: string;
  reason?: string;
}
export interface Decided extends Decision {
  node: string;
  time: string;
}
export interface Graph {
  receipt: Receipt;
  nodes: GraphNode[];
  edges: GraphEdge[];
  length: number;
  caption: string;
  review?: { state: "to_review" | "landed" | "dropped" | "moved"; note?: string };
  values: string[];
  changes: Choice[];
  pending: Pending[];
  decisions: Decided[];
  settling: Command[];
}

export interface Result {
  code?: string;
  summary?: string;
  checks?: Check[];
  change?: { commit?: string; files: number; insertions: number; deletions: number; restored?: string[] };
}
export interface Attempt {
  number: number;
  status: string;
  started: string;
  ended?: string;
  usage: Usage;
  result: Result | null;
  decision?: Decision;
  fallback_seat?: string;
  answer: string;
  output: string;
  evidence: Evidence[];
  more_evidence: number;
  logs: string[];
}
export interface Item {
  index: number;
  value: string;
  status: string;
}
export interface NodeDetail {
  attempts: Attempt[];
  summary: string;
  usage: Usage | null;
  final_checks: Check[];
  items: Item[];
}

export interface Hunk {
  old_start: number;
  new_start: number;
  heading: string;
  lines: string[];
}
export interface DiffFile {
  path: string;
  from?: string;
  kind: "added" | "deleted" | "renamed" | "modified";
  mode?: string;
  insertions: number;
  deletions: number;
  binary?: boolean;
  folded?: boolean;
  hunks: Hunk[];
  before?: string;
  after?: string;
}
export interface Note {
  path: string;
  line: number;
  kind: string;
  by: string;
  text: string;
}
export interface Reviewing {
  kind: string;
  reason: string;
  files: DiffFile[];
  tests: Tests | null;
  proof: string[] | null;
  opinions: Opinion[];
  notes: Note[];
}

export interface Page {
  text: string;
  from: number;
  to: number;
  size: number;
  binary?: boolean;
}
export interface Hit {
  line: number;
  offset: number;
  text: string;
}
