import { type ReactElement, useEffect, useMemo } from "react";
import { adjust, useAddress } from "../address";
import { runPath, usePolled } from "../api";
import { Blocker } from "../parts/Blocker";
import type { Choice, Graph, Reviewing } from "../types";
import { plural } from "../words";
import { FileDiff, Size, fileId } from "./FileDiff";
import { FileList } from "./FileList";
import { ProofPanel } from "./ProofPanel";

/** The address names a change by what stays of its label. */
const keyOf = (choice: Choice): string => (choice.node ? choice.label.split(":")[0]! : "whole");

/** A change that waits for a decision comes before the whole, which does not have it yet. */
function firstChoice({ changes, pending }: Graph): Choice {
  const asking = pending.find((each) => each.questions.length > 0);
  return changes.find((choice) => asking && choice.node === asking.node) ?? changes[0]!;
}

function Toolbar({ graph, choice, change, isSplit }: { graph: Graph; choice: Choice; change: Reviewing; isSplit: boolean }): ReactElement {
  const sum = (key: "insertions" | "deletions"): number => change.files.reduce((total, file) => total + file[key], 0);
  return (
    <div className="facts toolbar">
      <select
        data-qid="choose-change"
        aria-label="Which change"
        value={keyOf(choice)}
        onChange={(event) => adjust({ change: event.target.value, file: "" })}
      >
        {graph.changes.map((each) => (
          <option key={each.label} value={keyOf(each)}>
            {each.label}
          </option>
        ))}
      </select>
      <span className="grow">
        {plural(change.files.length, "file")} <Size insertions={sum("insertions")} deletions={sum("deletions")} />
      </span>
      <button data-qid="unified" aria-pressed={!isSplit} onClick={() => adjust({ view: "" })}>
        Unified
      </button>
      <button data-qid="split" aria-pressed={isSplit} onClick={() => adjust({ view: "split" })}>
        Split
      </button>
    </div>
  );
}

export function ChangeTab({ run, graph, at }: { run: string; graph: Graph; at: number }): ReactElement {
  const { params } = useAddress();
  const named = graph.changes.find((each) => keyOf(each) === params.get("change"));
  const choice = named ?? firstChoice(graph);
  const unfold = params.getAll("unfold");
  // It is fetched again when the run has moved on in a way that could show in it.
  const version = [graph.receipt.target?.tip, graph.receipt.status, graph.nodes.filter((node) => node.status === "RUNNING").length].join();
  const query = { node: choice.node, item: choice.item, attempt: choice.attempt, at, unfold, version };
  const { data: change, problem } = usePolled<Reviewing>(runPath(run, "change", query), 0);
  const notes = useMemo(() => Map.groupBy(change?.notes ?? [], (note) => note.path), [change]);
  const file = params.get("file");
  const isLoaded = change !== undefined;
  useEffect(() => {
    if (file && isLoaded) document.getElementById(fileId(file))?.scrollIntoView();
  }, [file, isLoaded]);
  const isSplit = params.get("view") === "split";
  return (
    <div className="change">
      {change && <FileList files={change.files} notes={notes} chosen={file} />}
      <div className="diffs">
        <Blocker alert={problem} />
        {params.has("change") && !named && (
          <Blocker alert={{ code: "bad_link", message: "The run has no such change, so this is another." }} />
        )}
        {change && <Toolbar graph={graph} choice={choice} change={change} isSplit={isSplit} />}
        {change && choice.node && (
          <p className="dim" data-qid="change-fate">
            This is {change.reason}
          </p>
        )}
        {change?.files.map((each) => (
          <FileDiff key={`${each.kind} ${each.path}`} file={each} notes={notes.get(each.path)} isSplit={isSplit} />
        ))}
      </div>
      <ProofPanel run={run} graph={graph} change={change} />
    </div>
  );
}
