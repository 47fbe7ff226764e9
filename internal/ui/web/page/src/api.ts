import { useEffect, useState } from "react";
import type { Alert } from "./types";

export interface Polled<T> {
  data?: T;
  problem?: Alert;
}

const stopped: Alert = { code: "viewer_stopped", message: "The viewer has stopped, so this may be out of date.", next: "tau-run view" };
const restarted: Alert = {
  code: "viewer_restarted",
  message: "The viewer has been started again, with a new address. Open the one that it printed.",
};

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
        if (response.status === 403) {
          setState((was) => ({ data: was.data, problem: restarted }));
        } else if (text !== last) {
          setState(response.ok ? { data: JSON.parse(text) as T } : { problem: JSON.parse(text) as Alert });
        }
        last = text;
      } catch {
        last = "";
        if (!stop.signal.aborted) setState((was) => ({ data: was.data, problem: stopped }));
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

export type Query = Record<string, string | number | string[] | undefined>;

/** Leaves out the values that are undefined or empty. */
export function queryOf(query: Query): string {
  const params = new URLSearchParams();
  for (const [name, value] of Object.entries(query)) {
    for (const each of [value ?? ""].flat()) {
      if (each !== "") params.append(name, String(each));
    }
  }
  return params.size > 0 ? `?${params}` : "";
}

export function runPath(run: string, part = "", query: Query = {}): string {
  return `runs/${encodeURIComponent(run)}${part && `/${part}`}${queryOf(query)}`;
}
