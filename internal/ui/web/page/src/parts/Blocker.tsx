import { type ReactElement, type ReactNode, useState } from "react";
import type { Alert, Command } from "../types";

/** In the commands that come with an alert, a word in capitals, after an option or in quotes, stands for the person's own. */
const placeholder = /(?<=--[a-z-]+ |")[A-Z]{3,}(?= |"|$)/;

export function CommandLine({ label, text, blank = placeholder.exec(text)?.[0] }: Partial<Command> & { text: string }): ReactElement {
  const [copied, setCopied] = useState("");
  const at = blank ? text.lastIndexOf(blank) : text.length;
  const copy = async (): Promise<void> => {
    await navigator.clipboard.writeText(text);
    setCopied(text);
  };
  return (
    <div className="command" data-qid="command">
      {label && <b>{label}</b>}
      <code>
        {text.slice(0, at)}
        {blank && <mark data-qid="blank">{blank}</mark>}
        {text.slice(at + (blank?.length ?? 0))}
        {blank && <i className="dim"> ← fill in</i>}
      </code>
      <button data-qid="copy-command" title="Copy the command" onClick={() => void copy()}>
        {copied === text ? "Copied" : "Copy"}
      </button>
    </div>
  );
}

/** A banner folds to its first line. */
export function Banner({
  tone,
  title,
  open = true,
  qid = "blocker",
  children,
}: {
  tone: string;
  title: ReactNode;
  open?: boolean;
  qid?: string;
  children?: ReactNode;
}): ReactElement {
  return (
    <details className={`banner ${tone}`} data-qid={qid} open={open}>
      <summary data-qid="fold-banner" title="Fold or unfold">
        {title}
      </summary>
      {children}
    </details>
  );
}

export function Blocker({ alert, tone = "bad", open }: { alert?: Alert; tone?: string; open?: boolean }): ReactElement | null {
  if (!alert) return null;
  const title = (
    <>
      <code className="code">{alert.code}</code> {alert.node && <b>{alert.node}: </b>}
      {alert.message}
    </>
  );
  return (
    <Banner tone={tone} title={title} open={open}>
      {alert.next && <CommandLine text={alert.next} />}
    </Banner>
  );
}
