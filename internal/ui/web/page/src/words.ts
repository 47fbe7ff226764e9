import type { Need, Usage } from "./types";

export interface Look {
  mark: string;
  word: string;
  tone: string;
}

/** Each status has a mark and a word, so that colour is never the only sign. */
const looks: Record<string, Look> = {
  PASS: { mark: "✓", word: "accepted", tone: "good" },
  ANSWERED: { mark: "✓", word: "answered", tone: "good" },
  RUNNING: { mark: "▶", word: "running", tone: "busy" },
  WAITING: { mark: "?", word: "waiting", tone: "ask" },
  INTERRUPTED: { mark: "‖", word: "interrupted", tone: "ask" },
  REVISE: { mark: "↺", word: "revise", tone: "ask" },
  PENDING: { mark: "○", word: "pending", tone: "idle" },
  SKIPPED: { mark: "»", word: "skipped", tone: "idle" },
  SUPERSEDED: { mark: "↩", word: "superseded", tone: "idle" },
  CANCELLED: { mark: "■", word: "cancelled", tone: "idle" },
  FAIL: { mark: "✕", word: "failed", tone: "bad" },
  FAILS_AT_TIP: { mark: "✕", word: "fails on the final tip", tone: "bad" },
};

export function look(status: string): Look {
  return looks[status] ?? { mark: "✕", word: status.toLowerCase().replaceAll("_", " "), tone: "bad" };
}

/** The most urgent comes first. */
export const needs: Record<Need, Look> = {
  decide: { mark: "?", word: "to decide", tone: "ask" },
  failed: { mark: "✕", word: "failed", tone: "bad" },
  not_run: { mark: "○", word: "not run", tone: "idle" },
  review: { mark: "✓", word: "to review", tone: "good" },
  running: { mark: "▶", word: "running", tone: "busy" },
  answered: { mark: "”", word: "asked", tone: "idle" },
  passed: { mark: "✓", word: "passed", tone: "good" },
  landed: { mark: "↓", word: "landed", tone: "idle" },
  dropped: { mark: "–", word: "dropped", tone: "idle" },
};

export function plural(n: number, one: string, many = `${one}s`): string {
  return `${n.toLocaleString("en")} ${n === 1 ? one : many}`;
}

export function dollars(usd: number): string {
  return `$${usd > 0 && usd < 0.01 ? usd.toPrecision(2) : usd.toFixed(2)}`;
}

/** Returns "" if nothing was used. */
export function cost(usage: Usage | null): string {
  const tokens = usage ? usage.input_tokens + usage.output_tokens : 0;
  if (usage?.cost_usd != null) return `${dollars(usage.cost_usd)}, ${plural(tokens, "token")}`;
  return tokens > 0 ? `${plural(tokens, "token")}, cost unknown` : "";
}

const dayAndTime = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", hour: "2-digit", minute: "2-digit" });

export function when(time: string): string {
  return dayAndTime.format(new Date(time));
}

export function lastPart(path: string): string {
  return path.split("/").at(-1) ?? path;
}

export function joined(...parts: (string | false | undefined)[]): string {
  return parts.filter(Boolean).join(" · ");
}
