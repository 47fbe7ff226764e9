import type { ReactElement } from "react";
import { adjust, route } from "../address";
import { Tag } from "../parts/Badge";
import { CommandLine } from "../parts/Blocker";
import { LongList } from "../parts/LongList";
import type { Card, Need, Row } from "../types";
import { dollars, joined, lastPart, needs, when } from "../words";

const rowHeight = 58;

function wordOf(row: Row): string {
  if (row.status === "CANCELLED" || row.status === "INTERRUPTED") return row.status.toLowerCase();
  return row.panel && row.need === "answered" ? row.dag_id.replace(/^(one-shot|roundtable|compete)-.*/, "$1") : needs[row.need].word;
}

function RunRow({ row }: { row: Row }): ReactElement {
  const content = (
    <>
      <Tag {...needs[row.need]} word={wordOf(row)} />
      <span className="what">
        {row.label && <b>{row.label}</b>}
        {row.values.length > 0 && <code>{row.values.join(" ")}</code>}
        <span>{row.goal || row.dag_id}</span>
      </span>
      <span className="dim">{joined(row.cost_usd !== null && dollars(row.cost_usd), row.name && when(row.started))}</span>
      <span className="dim why">{row.note}</span>
      <code className="dim id">{row.name}</code>
    </>
  );
  if (!row.name)
    return (
      <div className="row" data-qid="row">
        {content}
      </div>
    );
  return (
    <a className="row" data-qid="row" title={row.goal} href={row.panel ? route(["panel", row.panel]) : route(["run", row.name])}>
      {content}
    </a>
  );
}

export function RunCard({ card, open }: { card: Card; open: string[] }): ReactElement {
  const isOpen = open.includes(card.key);
  const toggle = (): void => adjust({ open: isOpen ? open.filter((key) => key !== card.key) : [...open, card.key] });
  const about = joined(card.batch ? `batch ${card.batch}` : card.repo, when(card.latest), card.cost_usd > 0 && dollars(card.cost_usd));
  return (
    <section className="card" data-qid="card">
      <header>
        <h2>
          {joined(lastPart(card.repo), card.title) || "Without a repository"} <span className="dim">{about}</span>
        </h2>
        <span className="facts" data-qid="tally">
          {(Object.keys(needs) as Need[])
            .filter((need) => card.counts[need])
            .map((need) => (
              <Tag key={need} {...needs[need]} word={`${card.counts[need]?.toLocaleString("en")} ${needs[need].word}`} />
            ))}
        </span>
      </header>
      {isOpen ? (
        <LongList items={card.rows} height={rowHeight} draw={(row) => <RunRow row={row} />} />
      ) : (
        card.rows.map((row) => <RunRow key={row.name || row.label} row={row} />)
      )}
      {(isOpen || card.more > 0 || card.land) && (
        <footer>
          {(isOpen || card.more > 0) && (
            <button data-qid="toggle-card" aria-expanded={isOpen} onClick={toggle}>
              {isOpen ? "Show fewer" : `Show ${card.more.toLocaleString("en")} more`}
            </button>
          )}
          {card.land && <CommandLine text={card.land} />}
        </footer>
      )}
    </section>
  );
}
