import { type ReactElement, useEffect, useRef, useState } from "react";
import { adjust, useAddress } from "../address";
import { queryOf, usePolled } from "../api";
import { Tag } from "../parts/Badge";
import { Blocker } from "../parts/Blocker";
import type { Need, Overview } from "../types";
import { needs, plural } from "../words";
import { Attention } from "./Attention";
import { RunCard } from "./RunCard";

function headline(o: Overview): string {
  const parts = [
    o.to_do > 0 && `${plural(o.to_do, "run needs", "runs need")} you`,
    o.alerts.length > 0 && `${plural(o.alerts.length, "alert is", "alerts are")} open`,
    o.rejected > 0 && `${plural(o.rejected, "inbox entry was", "inbox entries were")} rejected`,
    o.stopped_after && "the watchdog has stopped",
  ].filter(Boolean);
  if (parts.length === 0) return o.unread > 0 ? "Reading the runs" : "Nothing is waiting for you";
  return parts.join(", ").replace(/^t/, "T");
}

function Search({ words }: { words: string }): ReactElement {
  const box = useRef<HTMLInputElement>(null);
  // The address changes a moment after a key, and must not move the caret back.
  const [typed, setTyped] = useState(words);
  const [known, setKnown] = useState(words);
  if (words !== known) {
    setKnown(words);
    setTyped(words);
  }
  useEffect(() => {
    const focus = (event: KeyboardEvent): void => {
      if (event.key !== "/" || event.target === box.current) return;
      event.preventDefault();
      box.current?.focus();
    };
    addEventListener("keydown", focus);
    return () => removeEventListener("keydown", focus);
  }, []);
  const type = (text: string): void => {
    setTyped(text);
    adjust({ q: text });
  };
  return (
    <input
      ref={box}
      type="search"
      data-qid="search"
      aria-label="Search the runs"
      placeholder="Search ids, goals, variables and reasons  ( / )"
      value={typed}
      onChange={(event) => type(event.target.value)}
    />
  );
}

function Filters({ overview, params }: { overview: Overview; params: URLSearchParams }): ReactElement {
  const chosen = params.get("need");
  return (
    <div className="filters">
      <Search words={params.get("q") ?? ""} />
      {overview.repos.length > 1 && (
        <select
          data-qid="repo"
          aria-label="Repository"
          value={params.get("repo") ?? ""}
          onChange={(event) => adjust({ repo: event.target.value })}
        >
          <option value="">All repositories</option>
          {overview.repos.map((repo) => (
            <option key={repo}>{repo}</option>
          ))}
        </select>
      )}
      <div className="facts">
        {(Object.keys(needs) as Need[])
          .filter((need) => overview.counts[need] || need === chosen)
          .map((need) => (
            <button
              key={need}
              className="bare"
              data-qid={`need-${need}`}
              title="Show only these"
              aria-pressed={need === chosen}
              onClick={() => adjust({ need: need === chosen ? "" : need })}
            >
              <Tag {...needs[need]} word={`${(overview.counts[need] ?? 0).toLocaleString("en")} ${needs[need].word}`} />
            </button>
          ))}
      </div>
    </div>
  );
}

export function BoardPage(): ReactElement {
  const { params } = useAddress();
  const query = Object.fromEntries(["q", "need", "repo", "open", "cards"].map((name) => [name, params.getAll(name)]));
  const { data, problem } = usePolled<Overview>(`overview${queryOf(query)}`, 600);
  if (!data)
    return (
      <main>
        <Blocker alert={problem} />
      </main>
    );
  const isEmpty = Object.keys(data.counts).length === 0 && data.unread === 0;
  const first = { code: "no_runs", message: "Runs appear here as they start.", next: 'tau-run do "TASK"' };
  return (
    <main>
      <Blocker alert={problem} />
      <h1 data-qid="headline">{headline(data)}</h1>
      {data.unread > 0 && (
        <p className="dim" data-qid="unread">
          Older runs are still being read, and are not counted yet.
        </p>
      )}
      <Attention overview={data} />
      {isEmpty ? <Blocker tone="idle" alert={first} /> : <Filters overview={data} params={params} />}
      {!isEmpty && data.cards.length === 0 && data.unread === 0 && (
        <p className="dim" data-qid="no-match">
          No run matches.
        </p>
      )}
      {data.cards.map((card) => (
        <RunCard key={card.key} card={card} open={params.getAll("open")} />
      ))}
      {data.more_cards > 0 && (
        <button data-qid="more-cards" onClick={() => adjust({ cards: data.cards.length + 50 })}>
          Show more of the {data.more_cards} others
        </button>
      )}
    </main>
  );
}
