import type { ReactElement } from "react";
import { changed } from "../address";
import { Tag } from "../parts/Badge";
import { Fold } from "../parts/Fold";
import { Decisions, Gate, OpinionOf, Scope, Settling } from "../run/Standing";
import type { Graph, Note, Reviewing, TestList, Tests } from "../types";
import { plural } from "../words";
import { NoteBox } from "./FileDiff";

const lists: { key: TestList; mark: string; tone: string; meaning: string }[] = [
  { key: "gained", mark: "✓", tone: "good", meaning: "failing before, passing now" },
  { key: "changed", mark: "!", tone: "ask", meaning: "not passing as first written" },
  { key: "removed", mark: "–", tone: "ask", meaning: "no longer run" },
  { key: "flaky", mark: "~", tone: "ask", meaning: "not counted" },
  { key: "excused", mark: "○", tone: "idle", meaning: "failing before too" },
];

function describeRest(tests: Tests): string {
  if (tests.exit_code_only) {
    return "The checks named no test, so only their exit codes count.";
  }
  if (tests.no_base_results) {
    return "The base gave no results, so an old test that no longer runs would not be noticed.";
  }
  return `${plural(tests.still_pass, "old test still passes", "old tests still pass")}.`;
}

function TestLists({ tests }: { tests: Tests }): ReactElement {
  const { mutants } = tests;
  return (
    <>
      {lists
        .filter(({ key }) => tests.counts?.[key])
        .map(({ key, mark, tone, meaning }) => {
          const names = tests[key] ?? [];
          const count = tests.counts?.[key] ?? 0;
          return (
            <Fold
              key={key}
              qid={`tests-${key}`}
              open={count <= 5}
              title={
                <>
                  <Tag mark={mark} tone={tone} word={`${count} ${key}`} /> <span className="dim">{meaning}</span>
                </>
              }
            >
              <ul className="names" data-qid="test-names">
                {names.map((name) => (
                  <li key={name}>
                    <code>{name}</code>
                  </li>
                ))}
                {count > names.length && <li className="dim">and {count - names.length} that are not named here</li>}
              </ul>
            </Fold>
          );
        })}
      <p>{describeRest(tests)}</p>
      {mutants && (
        <p>
          {mutants.caught} of {plural(mutants.caught + mutants.survivors.length, "mutant")} caught.
        </p>
      )}
    </>
  );
}

function Findings({ notes }: { notes: Note[] }): ReactElement {
  return (
    <>
      <ul className="names">
        {notes
          .filter((note) => note.path)
          .map((note, i) => (
            <li key={i}>
              <a className="link" data-qid="finding-link" href={changed({ file: note.path })}>
                <code>
                  {note.path}:{note.line}
                </code>
              </a>{" "}
              {note.kind}
            </li>
          ))}
      </ul>
      {notes
        .filter((note) => !note.path)
        .map((note, i) => (
          <NoteBox key={i} note={note} />
        ))}
    </>
  );
}

export function ProofPanel({ run, graph, change }: { run: string; graph: Graph; change?: Reviewing }): ReactElement {
  const { tests, opinions = [], notes = [] } = change ?? {};
  const pinned = change?.proof?.filter((line) => line.startsWith("put back")) ?? [];
  return (
    <aside data-qid="proof">
      {graph.pending.map((pending) => (
        <Gate key={pending.binding} run={run} graph={graph} pending={pending} beside={opinions.map((opinion) => opinion.node)} />
      ))}
      {change && <h2>Tests</h2>}
      {tests ? <TestLists tests={tests} /> : change && <p className="dim">No check has passed on this change.</p>}
      {pinned.map((line) => (
        <p key={line}>{line}</p>
      ))}
      {opinions.length > 0 && <h2>Reviews of this change</h2>}
      {opinions.map((opinion, i) => (
        <OpinionOf key={i} opinion={opinion} />
      ))}
      {notes.length > 0 && (
        <>
          <h2>Findings</h2>
          <Findings notes={notes} />
        </>
      )}
      <Decisions graph={graph} />
      <Settling graph={graph} />
      <Fold qid="scope" title="What this proves, and what it does not">
        <Scope receipt={graph.receipt} />
      </Fold>
    </aside>
  );
}
