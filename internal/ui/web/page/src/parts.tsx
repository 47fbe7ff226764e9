import { type ReactElement, useState } from "react";
import type { Alert, Usage } from "./api";

/** Each status has a mark and a word, so that colour is never the only sign. */
const looks: Record<string, [mark: string, word: string, tone: string]> = {
  PASS: ["✓", "accepted", "good"],
  ANSWERED: ["✓", "answered", "good"],
  RUNNING: ["▶", "running", "busy"],
  WAITING: ["?", "waiting", "ask"],
  INTERRUPTED: ["‖", "interrupted", "ask"],
  REVISE: ["↺", "revise", "ask"],
  PENDING: ["○", "pending", "idle"],
  SKIPPED: ["»", "skipped", "idle"],
  SUPERSEDED: ["↩", "superseded", "idle"],
  CANCELLED: ["■", "cancelled", "idle"],
  FAIL: ["✕", "failed", "bad"],
};

export function look(status: string): { mark: string; word: string; tone: string } {
  const [mark, word, tone] = looks[status] ?? ["✕", status.toLowerCase().replaceAll("_", " "), "bad"];
  return { mark, word, tone };
}

export function Badge({ status, word }: { status: string; word?: string }): ReactElement {
  const shown = look(status);
  return <span className={`badge ${shown.tone}`}><span aria-hidden>{shown.mark}</span> {word ?? shown.word}</span>;
}

export function RunBadge({ status }: { status: string }): ReactElement {
  return <Badge status={status} word={status === "PASS" ? "passed" : undefined} />;
}

export function tally(statuses: string[]): [string, number][] {
  const counts = new Map<string, number>();
  for (const status of statuses) counts.set(status, (counts.get(status) ?? 0) + 1);
  return [...counts];
}

export const plural = (n: number, noun: string): string => `${n.toLocaleString("en")} ${noun}${n === 1 ? "" : "s"}`;
export const dollars = (usd: number): string => `$${usd > 0 && usd < 0.01 ? usd.toPrecision(2) : usd.toFixed(2)}`;

export function cost(usage: Usage | null): string {
  const tokens = usage ? usage.input_tokens + usage.output_tokens : 0;
  if (usage?.cost_usd != null) return `${dollars(usage.cost_usd)}, ${plural(tokens, "token")}`;
  return tokens > 0 ? `${plural(tokens, "token")}, cost unknown` : "no cost reported";
}

function Command({ text }: { text: string }): ReactElement {
  const [copied, setCopied] = useState("");
  return (
    <div className="command">
      <code>{text}</code>
      <button data-qid="copy-command" title="Copy the command" onClick={() => void navigator.clipboard.writeText(text).then(() => setCopied(text))}>
        {copied === text ? "Copied" : "Copy"}
      </button>
    </div>
  );
}

export function Blocker({ alert, tone = "bad" }: { alert?: Alert; tone?: string }): ReactElement | null {
  if (!alert) return null;
  return (
    <div className={`blocker ${tone}`} data-qid="blocker">
      <div><code className="code">{alert.code}</code> {alert.node && <b>{alert.node}: </b>}{alert.message}</div>
      {alert.next && <Command text={alert.next} />}
    </div>
  );
}
