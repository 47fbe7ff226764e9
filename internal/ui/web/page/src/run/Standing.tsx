// What a run asks of a person, and what it has shown. Both tabs have these.
import type { ReactElement } from "react";
import { changed } from "../address";
import { Badge } from "../parts/Badge";
import { CommandLine } from "../parts/Blocker";
import { Fold } from "../parts/Fold";
import { Markdown } from "../parts/Markdown";
import type { Decision, Graph, Opinion, Pending, Receipt } from "../types";
import { when } from "../words";
import { FileView } from "./FileView";

export function OpinionOf({ opinion }: { opinion: Opinion }): ReactElement {
  return (
    <div className="opinion" data-qid="opinion">
      <b>{opinion.node}</b> <Badge status={opinion.status} word={opinion.status === "PASS" ? "passed" : undefined} />
      <Markdown text={opinion.text} />
    </div>
  );
}

/** beside names the nodes whose words are on the page already. */
export function Gate({ run, graph, pending, beside }: { run: string; graph: Graph; pending: Pending; beside?: string[] }): ReactElement {
  const { target } = graph.receipt;
  const ownChange = pending.questions.length > 0 ? graph.changes.find((choice) => choice.node === pending.node)?.label : "";
  return (
    <section className="gate ask" data-qid="gate">
      <h2>{pending.node} waits for your decision</h2>
      {pending.questions.map((question, i) => (
        <div key={i}>
          <p>
            <code className="code">{question.code}</code> {question.message}
          </p>
          {question.diff?.path && (
            <Fold qid="question-diff" title="The part that this is about">
              <FileView run={run} path={question.diff.path} />
            </Fold>
          )}
        </div>
      ))}
      {target && pending.commit !== target.base && (
        <p>
          You approve commit <code>{pending.commit.slice(0, 8)}</code>:{" "}
          <a className="link" data-qid="gate-change" href={changed({ tab: "", change: ownChange?.split(":")[0] ?? "whole" }, ["run", run])}>
            {ownChange ? "this node's change" : `all since ${target.base.slice(0, 8)}`}
          </a>
          .
        </p>
      )}
      {pending.inputs
        .filter((input) => !beside?.includes(input.node))
        .map((input) => (
          <OpinionOf key={input.node} opinion={input} />
        ))}
      {pending.commands.map((command) => (
        <CommandLine key={command.label} {...command} />
      ))}
      {pending.commands.length > 0 && <p className="dim">These are refused if the work has changed since this page was drawn.</p>}
    </section>
  );
}

export function DecisionLine({ decision, about = "" }: { decision: Decision; about?: string }): ReactElement {
  return (
    <p className="prose" data-qid="decision">
      <Badge status={decision.approved ? "PASS" : "FAIL"} word={decision.approved ? "approved" : "rejected"} /> by {decision.by} {about}
      {decision.reason && `: ${decision.reason}`}
    </p>
  );
}

export function Decisions({ graph, node }: { graph: Graph; node?: string }): ReactElement | null {
  const decisions = graph.decisions.filter((decision) => !node || decision.node === node);
  if (decisions.length === 0) return null;
  return (
    <section>
      <h2>Decisions</h2>
      {decisions.map((decision, i) => (
        <DecisionLine key={i} decision={decision} about={`at ${decision.node}, ${when(decision.time)}`} />
      ))}
    </section>
  );
}

export function Settling({ graph }: { graph: Graph }): ReactElement | null {
  if (graph.settling.length === 0) return null;
  return (
    <section data-qid="settling">
      <h2>{graph.pending.length > 0 ? "Once it has passed" : "What next"}</h2>
      {graph.settling.map((command) => (
        <CommandLine key={command.label} {...command} />
      ))}
    </section>
  );
}

export function Scope({ receipt }: { receipt: Receipt }): ReactElement {
  const { proves, does_not_prove } = receipt.proof_scope;
  return (
    <>
      <h2>What the runner saw for itself</h2>
      {proves.length === 0 ? (
        <p className="dim">Nothing has been accepted.</p>
      ) : (
        <ul className="sentences">
          {proves.map((text, i) => (
            <li key={i}>{text}</li>
          ))}
        </ul>
      )}
      <h2>What this does not prove</h2>
      <ul className="sentences">
        {does_not_prove.map((text, i) => (
          <li key={i}>{text}</li>
        ))}
      </ul>
    </>
  );
}
