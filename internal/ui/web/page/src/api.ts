import { useEffect, useState } from "react";

export interface Alert { code: string; node?: string; message: string; next?: string }
export interface Usage { input_tokens: number; output_tokens: number; cost_usd: number | null }
export interface Evidence { kind?: string; name?: string; path?: string; sha256?: string; state: "verified" | "claimed" }
export interface Check {
  name: string; phase: "before" | "after" | "final"; command: string; exit_code: number | null; log?: Evidence;
  results?: Partial<Record<string, number>>; tests?: object;
}

export interface RunSummary {
  name: string; dag_id: string; goal: string; status: string; vars: string; started: string;
  cost_usd: number | null; alerts: Alert[]; batch: string; nonce: string;
}
export interface Overview {
  runs: RunSummary[]; total: number;
  alerts: { id: string; code: string; run_id: string; seen: string; next: string }[];
}
export interface Lane {
  run: RunSummary; answer: string;
  lane: { handler: string; state: string; failure_code?: string; detail?: string; error?: string };
}

export interface GraphNode { id: string; kind: string; status: string; code?: string; attempts: number; items?: string[] }
export interface GraphEdge { from: string; to: string; label?: string; back?: boolean }
export interface Receipt {
  run_id: string; dag_id: string; goal?: string; status: string; branch?: string; mocked: boolean; usage: Usage; alerts: Alert[];
  updated_at: string; proof_scope: { proves: string[]; does_not_prove: string[] };
}
export interface Review { state: "to_review" | "landed" | "dropped" | "moved"; note?: string }
export interface Graph { receipt: Receipt; nodes: GraphNode[]; edges: GraphEdge[]; length: number; caption: string; review?: Review }

export interface Result {
  code?: string; summary?: string; output?: unknown; evidence?: Evidence[]; checks?: Check[]; confined?: boolean; mocked?: boolean;
  change?: { commit?: string; files: number; insertions: number; deletions: number; restored?: string[]; patch?: Evidence };
}
export interface Attempt { number: number; status: string; started: string; ended?: string; usage: Usage; result: Result | null; logs: string[] }
export interface NodeDetail {
  attempts: Attempt[]; summary: string; usage: Usage | null; final_checks: Check[];
  decision: { approved: boolean; by?: string; reason?: string } | null;
}

export interface Polled<T> { data?: T; problem?: Alert }

const unreachable: Alert = { code: "viewer_stopped", message: "The viewer has stopped, so this may be out of date.", next: "tau-run view" };

/** Keeps the answer of api/path current. It is fetched once if every is 0, and an unchanged answer draws nothing. */
export function usePolled<T>(path: string, every = 500): Polled<T> {
  const [state, setState] = useState<Polled<T>>({});
  useEffect(() => {
    const stop = new AbortController();
    let timer = 0;
    let last = "";
    const poll = async (): Promise<void> => {
      const started = performance.now();
      try {
        const response = await fetch(`api/${path}`, { signal: stop.signal });
        const text = await response.text();
        if (text !== last) setState(response.ok ? { data: JSON.parse(text) as T } : { problem: JSON.parse(text) as Alert });
        last = text;
      } catch {
        last = "";
        if (!stop.signal.aborted) setState((was) => ({ data: was.data, problem: unreachable }));
      }
      // A slow answer is asked for less often, so that watching does not slow the run.
      if (every > 0 && !stop.signal.aborted) timer = setTimeout(poll, Math.max(every, 4 * (performance.now() - started)));
    };
    void poll();
    return () => {
      stop.abort();
      clearTimeout(timer);
    };
  }, [path, every]);
  return state;
}

export const route = (...parts: (string | number)[]): string => `#/${parts.map(encodeURIComponent).join("/")}`;
export const runPath = (run: string): string => `runs/${encodeURIComponent(run)}`;
